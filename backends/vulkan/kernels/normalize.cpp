#include <tenon/kernels/normalize.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {
namespace {

/// A row that a workgroup cannot hold is left to the composition, which also spreads it over the device.
template <std::uint32_t Kind>
bool normalize(Context& context, Tensor& out, const Tensor& x, const std::optional<Tensor>& weight,
               const std::optional<Tensor>& bias, double epsilon) {
  constexpr std::int64_t kMaxHeld = 32;
  const PhysicalDevice& device = limitsOf(context);
  const std::int64_t rows = x.size(0);
  const std::int64_t width = packetWidth(x.dtype(), {x.size(1)}, {out, x, weight, bias});
  const std::int64_t packets = x.size(1) / width;
  // Few rows are done soonest by many threads, and many by teams that need no barrier.
  const std::int64_t wanted = rows < 8 * device.cores && packets > 64 ? 1 : width == 1 ? 8 : 4;
  const std::int64_t team = std::min({ceilPowerOfTwo(ceilDiv(packets, wanted)), device.maxThreads, std::int64_t{512}});
  const std::int64_t needed = ceilDiv(packets, team);
  const std::int64_t held = needed <= 4 && width > 1 ? needed : std::max(ceilPowerOfTwo(needed), wanted);
  if (held * width > kMaxHeld || rows > kMaxCount) return false;
  const std::int64_t threads = team > 128 ? std::min<std::int64_t>(device.maxThreads, 512) : 128;
  launch(context, {ceilDiv(rows, threads / team), threads},
         shaders::Normalize{.dtype = x.dtype(), .width = width, .kind = Kind, .held = held},
         {out, x, weight, bias, rows, x.size(1), team, epsilon});
  return true;
}

template <std::uint32_t Kind>
bool softmax(Context& context, Tensor& out, const Tensor& x) {
  return normalize<Kind>(context, out, x, {}, {}, 0);
}

const Registrar<kernels::Softmax> softmaxRegistrar(kName, kPacketDTypes, softmax<shaders::kSoftmax>);
const Registrar<kernels::LogSoftmax> logSoftmaxRegistrar(kName, kPacketDTypes, softmax<shaders::kLogSoftmax>);
const Registrar<kernels::LayerNorm> layerNormRegistrar(kName, kPacketDTypes, normalize<shaders::kLayerNorm>);
const Registrar<kernels::RmsNorm> rmsNormRegistrar(kName, kPacketDTypes, normalize<shaders::kRmsNorm>);

}  // namespace
}  // namespace tenon::vulkan
