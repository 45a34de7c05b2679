#pragma once

#include <tenon/tensor.hpp>

namespace tenon::cuda {

/// A view of [batch, channels, ...] with the channels as the last axis.
[[nodiscard]] inline Tensor channelsToEnd(const Tensor& image) {
  return image.unsqueeze(image.rank()).transpose(1, -1).squeeze(1);
}

}  // namespace tenon::cuda
