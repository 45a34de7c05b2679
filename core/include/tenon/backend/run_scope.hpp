#pragma once

#include <functional>

#include <tenon/export.hpp>

// What a model asks of the kernels that it runs, on its own thread alone.
namespace tenon::backend {

/// The narrowest format to which products and convolutions may round their float32 operands. Sums stay in float32.
enum class MathMode { Float32, TensorFloat32, BFloat16 };

struct RunSettings {
  int threads = 0;  ///< What `threadCount` gives; 0 leaves it to the process.
  MathMode math = MathMode::Float32;
  const std::function<bool()>* isCancelled = nullptr;
};

/// This thread's.
[[nodiscard]] TENON_API const RunSettings& runSettings() noexcept;

/// Gives this thread other settings while it lives.
class TENON_API RunScope {
 public:
  explicit RunScope(const RunSettings& settings) noexcept;
  ~RunScope();
  RunScope(const RunScope&) = delete;
  RunScope& operator=(const RunScope&) = delete;

 private:
  RunSettings outer_;
};

/// Throws CancelledError if this thread's run has been cancelled. A long kernel calls it every few milliseconds.
TENON_API void throwIfCancelled();

}  // namespace tenon::backend
