#include "core/origin.hpp"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "core/fail.hpp"

namespace tenon::detail {
namespace {

/// Every op asks, and getpid is a system call. It changes only in a child, while that has one thread.
int forksSoFar = 0;

}  // namespace

Origin::Origin(std::string device) : device_(std::move(device)), forks_(forksSoFar) {
  static std::once_flag once;
  std::call_once(once, [] { pthread_atfork(nullptr, nullptr, [] { ++forksSoFar; }); });
}

bool Origin::isThisProcess() const noexcept { return forks_ == forksSoFar; }

void Origin::require() const {
  if (!isThisProcess()) {
    fail<DeviceError>(device_, "this process was forked after the device was opened; fork before that, or spawn it");
  }
}

}  // namespace tenon::detail
