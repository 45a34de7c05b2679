#pragma once

#include <tenon/export.hpp>

namespace tenon {

/// While it lives, this thread's ops give the same bits on `cpu` and `cuda`, whatever the processor, the threads or the
/// rest of the batch. An op or a backend that cannot throws UnsupportedError. docs/exact.md has the rules.
class TENON_API ExactScope {
 public:
  /// With false, it leaves exact mode instead.
  explicit ExactScope(bool on = true) noexcept;
  ~ExactScope();
  ExactScope(const ExactScope&) = delete;
  ExactScope& operator=(const ExactScope&) = delete;

 private:
  bool outer_;
};

/// Whether this thread is in exact mode.
[[nodiscard]] TENON_API bool isExact() noexcept;

}  // namespace tenon
