#include <set>
#include <utility>

#include <tenon/backend/label.hpp>
#include <tenon/backend/mutex.hpp>

namespace tenon::backend {
namespace {

constinit thread_local const Label* threadsLabel = nullptr;

template <int Code = static_cast<int>(ErrorCode::Cancelled)>
[[noreturn]] void throwErrorOf(ErrorCode code, const std::string& message) {
  if constexpr (Code == 0) {
    throw Error(code, message);  // A status of the application's own.
  } else {
    if (static_cast<int>(code) != Code) throwErrorOf<Code - 1>(code, message);
    throw ErrorOf<static_cast<ErrorCode>(Code)>(message);
  }
}

}  // namespace

const Label* currentLabel() noexcept { return threadsLabel; }

LabelScope::LabelScope(const Label* label) noexcept : outer_(std::exchange(threadsLabel, label)) {}
LabelScope::~LabelScope() { threadsLabel = outer_; }

void rethrowAt(const std::string& place, const Error& error) {
  throwErrorOf(error.code(), place + ": " + error.what());
}

const char* lastingName(const char* op) {
  if (threadsLabel == nullptr) return op;
  static constinit Mutex mutex;
  const std::scoped_lock lock(mutex);
  static auto& names = *new std::set<std::string>;
  return names.insert(threadsLabel->text + ": " + op).first->c_str();
}

}  // namespace tenon::backend
