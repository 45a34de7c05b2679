#pragma once

#include <utility>

namespace tenon::cpu {

/// Memory that is too large for a small stack, which a thread keeps from its first use.
template <class Buffers>
[[nodiscard]] Buffers& threadsOwn() {
  // A static's destructor may run an op after the thread's own destructors have run. What that op allocates then stays.
  thread_local Buffers* buffers = nullptr;
  thread_local bool wasAllocated = false;
  struct Release {
    ~Release() { delete std::exchange(buffers, nullptr); }
  };
  if (buffers == nullptr) {
    if (!std::exchange(wasAllocated, true)) {
      thread_local const Release release;
    }
    buffers = new Buffers;
  }
  return *buffers;
}

}  // namespace tenon::cpu
