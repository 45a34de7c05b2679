#include "interrupt.hpp"

#include <ctime>

namespace tenon::python {
namespace {

constexpr std::chrono::milliseconds kInterval(30);

/// It ticks every few milliseconds, and costs a tenth of a precise clock.
std::chrono::nanoseconds coarseTime() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

InterruptCheck::InterruptCheck(nb::handle event)
    : event_(event), isSet_(isEventSet()), next_(coarseTime() + kInterval) {}

bool InterruptCheck::operator()() {
  if (isSet_ || coarseTime() < next_) return isSet_;
  const AcquiredGil acquired;
  if (callingPython(PyErr_CheckSignals) != 0) throw nb::python_error();
  // Only the main thread handles signals.
  const bool hasNoCause =
      event_.is_none() && !callFrom("threading", "current_thread").is(callFrom("threading", "main_thread"));
  next_ = hasNoCause ? std::chrono::nanoseconds::max() : coarseTime() + kInterval;
  return isSet_ = isEventSet();
}

bool InterruptCheck::isEventSet() const {
  return !event_.is_none() && nb::cast<bool>(callingPython([&] { return event_.attr("is_set")(); }));
}

}  // namespace tenon::python
