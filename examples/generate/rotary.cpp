#include "generate/rotary.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include <tenon/tenon.hpp>

namespace generate {
namespace {

double scaled(double frequency, const RopeScaling& scaling) {
  const double turns = scaling.originalContext * frequency / (2 * std::numbers::pi);
  const double band = scaling.highFrequencyFactor - scaling.lowFrequencyFactor;
  const double kept = std::clamp((turns - scaling.lowFrequencyFactor) / band, 0.0, 1.0);
  return std::lerp(frequency / scaling.factor, frequency, kept);
}

}  // namespace

Angles rotaryTables(const Config& config, std::int64_t positions, tenon::Device device) {
  // In float32, an angle at position 100,000 would keep only two decimals.
  const tenon::TensorOptions host{.dtype = tenon::DType::Float64, .device = "cpu"};
  const tenon::Tensor exponents = tenon::arange(config.headWidth / 2, host) * -2 / config.headWidth;
  std::vector<double> frequencies = tenon::pow(config.ropeBase, exponents).toVector<double>();
  for (std::size_t i = 0; double& frequency : frequencies) {
    if (config.ropeScaling) frequency = scaled(frequency, *config.ropeScaling);
    if (!config.ropeDivisors.empty()) frequency /= config.ropeDivisors[i++];
  }
  const tenon::Tensor angles = tenon::arange(positions, host).unsqueeze(1) * tenon::tensor(frequencies, host);
  return {cos(angles).to(device, tenon::DType::Float32), sin(angles).to(device, tenon::DType::Float32)};
}

}  // namespace generate
