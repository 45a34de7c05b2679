#pragma once

#include <tenon/kernels/fused.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {

/// Queues a program as one shader. A single op or a cast is a short one. `tensors` holds each one's first element.
void runProgram(const Context& context, const kernels::FusedProgram& program, std::span<std::byte* const> tensors);

/// A loop of fewer operands, as a program takes it.
template <std::size_t N>
[[nodiscard]] backend::Loop<kernels::FusedProgram::kMaxTensors> programLoop(const backend::Loop<N>& loop) {
  backend::Loop<kernels::FusedProgram::kMaxTensors> result{loop.shape, {}};
  std::fill(std::ranges::copy(loop.strides, result.strides.begin()).out, result.strides.end(),
            Strides::filled(loop.rank(), 0));
  return result;
}

}  // namespace tenon::vulkan
