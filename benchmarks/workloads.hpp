#pragma once

#include <string>

#include <tenon/tenon.hpp>

#include "timing.hpp"

namespace bench {

/// One measurement, as cases.py describes it.
struct Case {
  std::string op;
  tenon::Device device;
  tenon::DType dtype;
  tenon::DType to;
  tenon::Shape shape;
  tenon::Axes axes;
  std::string weights;
  std::string folder;  ///< Where the voice detector finds samples.npy, and leaves probabilities.npy.
};

/// Checks the workload's result, and returns the median seconds a call.
[[nodiscard]] Timing measure(const Case& c);

}  // namespace bench
