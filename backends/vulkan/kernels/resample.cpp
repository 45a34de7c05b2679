#include <tenon/kernels/resample.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {
namespace {

template <bool Maximum>
bool resample(Context& context, Tensor& out, const Tensor& x, const kernels::AxisMaps& maps) {
  if (std::max(out.size(), x.size()) > kMaxCount) return false;
  const std::int64_t width = packetWidth(x.dtype(), {x.size(4)}, {out, x});
  shaders::ResampleArguments arguments{out, x, out.size() / width, x.size(4) / width};
  bool hasWindowsAlone = true;
  for (std::size_t i = 0; const kernels::AxisMap& map : maps) {
    if (std::max({map.from + map.before + map.after, map.stride, map.kernel * map.dilation}) > kMaxCount / 2)
      return false;
    arguments.axes.at(i++) = {map.rule, map.from, map.to, map.kernel, map.stride, map.dilation, map.before, map.after};
    hasWindowsAlone &= map.rule <= kernels::AxisMap::Rule::PaddedWindow;
  }
  launch(context, gridOver(context, out.size() / width), shaders::Resample{x.dtype(), width, Maximum, hasWindowsAlone},
         arguments);
  return true;
}

const Registrar<kernels::MaxPool> maxPoolRegistrar(kName, kPacketDTypes, resample<true>);
const Registrar<kernels::Resample> resampleRegistrar(kName, kPacketDTypes, resample<false>);

}  // namespace
}  // namespace tenon::vulkan
