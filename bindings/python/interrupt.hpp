#pragma once

#include <chrono>

#include "binding.hpp"

namespace tenon::python {

/// What a run asks, without the GIL, to learn whether it should stop. Taking the GIL may mean a wait of milliseconds,
/// so only now and then does it run Python's signal handlers, which raise on Ctrl-C, and look at the event.
class InterruptCheck {
 public:
  /// `event` is None, or has `is_set`. The GIL is held.
  explicit InterruptCheck(nb::handle event);

  [[nodiscard]] bool operator()();

 private:
  [[nodiscard]] bool isEventSet() const;

  nb::handle event_;
  bool isSet_;
  std::chrono::nanoseconds next_;
};

}  // namespace tenon::python
