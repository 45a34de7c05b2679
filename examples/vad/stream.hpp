#pragma once

#include <span>

#include "vad/model.hpp"

namespace vad {

/// The detector for live audio: one window at a time, by a compiled function that updates its state in place.
class Stream {
 public:
  Stream(const Model& model, tenon::Device device);

  /// The probability of speech in the next window. Only the last may have fewer than `kWindow` samples.
  [[nodiscard]] float operator()(std::span<const float> window);

 private:
  tenon::Tensor window_;
  tenon::Tensor probability_;
  tenon::Compiled<tenon::Tensor(const tenon::Tensor&)> step_;
};

}  // namespace vad
