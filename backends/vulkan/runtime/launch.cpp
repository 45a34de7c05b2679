#include "runtime/launch.hpp"

#include <fmt/format.h>

#include <tenon/error.hpp>

namespace tenon::vulkan {

void requireArithmetic(const Context& context, std::string_view op, DType dtype) {
  if (dtype == DType::Float64 && !limitsOf(context).hasFloat64)
    throw UnsupportedError(fmt::format("{}: it needs float64 arithmetic, which {} lacks", op, limitsOf(context).name));
}

shaders::Walk walkOf(const backend::Loop<3>& loop) {
  shaders::Walk walk{.rank = loop.rank(), .count = loop.size()};
  for (int i = 0; i < loop.rank(); ++i) {
    const auto& [a, b, c] = loop.strides;
    walk.axes.at(i) = {{a[-1 - i], b[-1 - i], c[-1 - i]}, loop.shape[-1 - i]};
  }
  return walk;
}

}  // namespace tenon::vulkan
