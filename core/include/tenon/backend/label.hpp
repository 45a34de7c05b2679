#pragma once

#include <memory>
#include <string>

#include <tenon/error.hpp>
#include <tenon/export.hpp>

namespace tenon::backend {

/// The node of a model that an op works for, as errors and trace events name it. Make it with `std::make_shared`: a
/// recorded step keeps its label.
struct Label : std::enable_shared_from_this<Label> {
  std::string node;
  std::string op;
  std::string text;  ///< What an error's message starts with.
};

/// This thread's, or null.
[[nodiscard]] TENON_API const Label* currentLabel() noexcept;

class TENON_API LabelScope {
 public:
  explicit LabelScope(const Label* label) noexcept;
  ~LabelScope();
  LabelScope(const LabelScope&) = delete;
  LabelScope& operator=(const LabelScope&) = delete;

 private:
  const Label* outer_;
};

/// Throws an error of the same class that reads "place: message".
[[noreturn]] TENON_API void rethrowAt(const std::string& place, const Error& error);

/// Calls `f` under the label, if there is one, and names it in any error.
template <class F>
decltype(auto) withLabel(const Label* label, const F& f) {
  if (label == nullptr) return f();
  const LabelScope scope(label);
  try {
    return f();
  } catch (const Error& error) {
    rethrowAt(label->text, error);
  }
}

/// `op`, after the current label. The text lasts for good, so queued work may report a fault by it.
[[nodiscard]] TENON_API const char* lastingName(const char* op);

}  // namespace tenon::backend
