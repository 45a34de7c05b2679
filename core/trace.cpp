// Chrome's trace event format: a JSON array of complete ("X") events, with times in microseconds.

#include "core/trace.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <mutex>
#include <system_error>

#include <tenon/backend/label.hpp>
#include <tenon/backend/mutex.hpp>

#include "core/fail.hpp"
#include "core/watchers.hpp"

namespace tenon {
namespace {

using detail::TraceClock;

/// The name of an application's op may hold anything.
std::string jsonString(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char c : text) {
    result += c < ' ' || c == '"' || c == '\\' ? fmt::format("\\u{:04x}", c) : std::string(1, static_cast<char>(c));
  }
  return result + '"';
}

class TraceFile {
 public:
  static TraceFile& instance() {
    const backend::ForkGuard guard;
    static TraceFile& trace = *new TraceFile;
    return trace;
  }

  void open(const std::filesystem::path& path) {
    const std::scoped_lock lock(mutex_);
    file_ = std::ofstream(path, std::ios::binary);
    path_ = path;
    origin_ = TraceClock::now();
    append(R"([{"name": "process_name", "ph": "M", "pid": 1, "args": {"name": "Tenon"}})");
    setWatcher(detail::kTrace, true);
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    setWatcher(detail::kTrace, false);
    file_.close();
  }

  void add(const detail::OpRecord& record, TraceClock::time_point start, TraceClock::time_point end) {
    using Microseconds = std::chrono::duration<double, std::micro>;
    const auto list = [](const std::vector<std::string>& items) {
      std::string text;
      for (const std::string& item : items) text += (text.empty() ? "" : ", ") + jsonString(item);
      return text;
    };
    const backend::Label* const label = backend::currentLabel();
    const std::string node = label == nullptr ? ""
                                              : fmt::format(R"(, "node": {}, "operator": {})", jsonString(label->node),
                                                            jsonString(label->op));
    const std::scoped_lock lock(mutex_);
    if (!file_.is_open()) return;
    append(
        fmt::format(",\n"
                    R"({{"name": {}, "ph": "X", "pid": 1, "tid": {}, "ts": {:.3f}, "dur": {:.3f}, "args": )"
                    R"({{"device": "{}", "kernel": "{}", "dtype": "{}", "inputs": [{}], "outputs": [{}]{}}}}})",
                    jsonString(record.op), syscall(SYS_gettid), Microseconds(start - origin_).count(),
                    Microseconds(end - start).count(), record.device, record.kernel, record.dtype, list(record.inputs),
                    list(record.outputs), node));
  }

 private:
  /// Closes the array each time, and leaves the position before the bracket.
  void append(std::string_view text) {
    if (file_ << text << "]\n" << std::flush && file_.seekp(-2, std::ios::cur)) return;
    const std::string reason = std::generic_category().message(errno);
    setWatcher(detail::kTrace, false);
    file_.close();
    fail<FileError>("trace", "cannot write {}: {}", path_.string(), reason);
  }

  backend::Mutex mutex_;
  std::filesystem::path path_;
  std::ofstream file_;
  TraceClock::time_point origin_;
};

}  // namespace

void detail::openTrace(const std::filesystem::path& file) { TraceFile::instance().open(file); }

void detail::trace(const OpRecord& record, TraceClock::time_point start) {
  TraceFile::instance().add(record, start, TraceClock::now());
}

void detail::closeTrace() { TraceFile::instance().close(); }

}  // namespace tenon
