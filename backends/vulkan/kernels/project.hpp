#pragma once

#include <tenon/kernels/fused_decoding.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {

/// kernels::Project, for any number of rows. It reads the weights again for every four.
bool project(Context& context, Tensor& out, const Tensor& x, const kernels::Projections& projections);

}  // namespace tenon::vulkan
