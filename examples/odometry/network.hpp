#pragma once

#include <array>
#include <utility>
#include <vector>

#include <tenon/tenon.hpp>

#include "odometry/weights.hpp"

namespace odometry {

/// The channels of the three sensors: orientation, angular velocity and acceleration.
inline const std::vector<std::int64_t> kChannels{4, 3, 3};
inline constexpr int kAllChannels = 10;
inline constexpr int kSamples = 100;

/// The translation, as [batch, 3], and the rotation, as [batch, 4].
using Motion = std::pair<tenon::Tensor, tenon::Tensor>;

/// Estimates how a body moved during a window of inertial samples.
class Network {
 public:
  explicit Network(Weights& weights);

  /// `samples` is [batch, 10, time], with the sensors' channels stacked.
  [[nodiscard]] Motion operator()(const tenon::Tensor& samples) const;

 private:
  std::vector<std::array<Layer, 2>> branches_;
  tenon::Rnn recurrent_;
  Layer translation_;
  Layer rotation_;
};

}  // namespace odometry
