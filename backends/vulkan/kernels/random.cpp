#include <tenon/kernels/random.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {
namespace {

/// Which of the shader's distributions it is, and the bits of its parameters.
using Parameters = std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>;

Parameters parametersOf(const kernels::Integers& wanted) { return {shaders::kIntegers, wanted.low, wanted.count}; }

Parameters parametersOf(const kernels::Uniform& wanted) {
  return {wanted.low == 0 && wanted.high == 1 ? shaders::kUnitUniform : shaders::kUniform, detail::bitsOf(wanted.low),
          detail::bitsOf(wanted.high)};
}

Parameters parametersOf(const kernels::Normal& wanted) {
  return {shaders::kNormal, detail::bitsOf(wanted.mean), detail::bitsOf(wanted.deviation)};
}

template <class Distribution>
bool draw(Context& context, Tensor& out, const Distribution& wanted, std::uint64_t seed, std::uint64_t position) {
  const auto [distribution, first, second] = parametersOf(wanted);
  const DType working = distribution >= shaders::kUniform ? DType::Float64 : DType::Int64;
  requireArithmetic(context, Distribution::name, working);
  launch(context, gridOver(context, ceilDiv(out.size(), 2)), shaders::Random{distribution, out.dtype()},
         {out, seed, position, first, second, out.size()}, arithmeticOf(working));
  return true;
}

const backend::Startup randomStartup([] {
  kernels::registerEach<kernels::Distributions>(kName, []<class Op, class T>() { return draw<Op>; });
});

}  // namespace
}  // namespace tenon::vulkan
