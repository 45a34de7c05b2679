#include <tenon/kernels/fused_decoding.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {
namespace {

using kernels::AttentionSettings;

shaders::Heads headsOf(const std::optional<Tensor>& x) {
  shaders::Heads heads{x};
  for (int axis = 0; x && axis < 4; ++axis) heads.strides.at(axis) = x->size(axis) > 1 ? x->strides()[axis] : 0;
  return heads;
}

std::int64_t packetWidthOf(const Tensor& x) {
  const auto [data, strides] = headsOf(x);
  return packetWidth(x.dtype(), {strides[0], strides[1], strides[2], x.size(3)}, {data});
}

class AttentionJob {
 public:
  AttentionJob(const Tensor& out, const Tensor& queries, const Tensor& keys, const Tensor& values,
               const AttentionSettings& settings)
      : arguments_{.results = headsOf(out),
                   .queries = headsOf(queries),
                   .keys = headsOf(keys),
                   .values = headsOf(values),
                   .mask = headsOf(settings.mask),
                   .lengths = settings.lengths,
                   .lengthStride = settings.lengths ? settings.lengths->strides()[0] : 0,
                   .queryCount = queries.size(2),
                   .keyCount = keys.size(2),
                   .keyWidth = keys.size(3),
                   .valueWidth = values.size(3),
                   .isCausal = settings.band.causal,
                   .window = std::min(settings.band.window, keys.size(2)),
                   .scale = settings.scale,
                   .softCap = settings.softCap,
                   .fullyMaskedResult = settings.fullyMaskedResult,
                   .heads = queries.size(1),
                   .headsForEachKey = queries.size(1) / keys.size(1)},
        settings_(settings),
        dtype_(out.dtype()),
        heads_(out.size(0) * out.size(1)),
        widest_(std::max(keys.size(3), values.size(3))),
        width_(std::min(packetWidthOf(keys), packetWidthOf(values))),
        isAligned_(std::min({width_, packetWidthOf(out), packetWidthOf(queries)}) > 1) {}

  bool runOnMatrices(const Context& context) {
    constexpr std::int64_t kSubgroups = 4;
    const PhysicalDevice& device = limitsOf(context);
    if (dtype_ != DType::Float16 || !device.matrices || !isAligned_ || arguments_.queryCount.value < 8 || widest_ > 128)
      return false;
    const auto [m, n, k] = *device.matrices;
    const std::int64_t room = ceilDiv(widest_, 16) * 16;
    const auto bytesFor = [&](std::int64_t keys) {
      return 16 * (2 * keys * (room / 8 + 1) + kSubgroups * m * (keys / 4 + 1));
    };
    const std::int64_t lanes = device.subgroup / m;
    const std::int64_t keys = lanes > 1 && bytesFor(64) <= device.sharedBytes ? 64 : 32;
    if (bytesFor(keys) > device.sharedBytes || keys < 8 * lanes || kSubgroups * device.subgroup > device.maxThreads)
      return false;
    auto constants = this->constants<shaders::AttentionMatrices>(8);
    std::tie(constants.room, constants.tileKeys, constants.m, constants.n, constants.k) =
        std::tuple(room, keys, m, n, k);
    arguments_.queryBlocks = ceilDiv(arguments_.queryCount.value, kSubgroups * m);
    launch(context, {heads_ * arguments_.queryBlocks.value, kSubgroups * device.subgroup}, constants, arguments_);
    return true;
  }

  bool runByQueries(Context& context, const kernels::NewToken* token) {
    const PhysicalDevice& device = limitsOf(context);
    const std::int64_t lanes = std::min(ceilPowerOfTwo(widest_ / width_), device.subgroup);
    const std::int64_t held = ceilDiv(widest_, lanes * width_);
    if (held * width_ > 32) return false;
    const std::int64_t inFlight = held == 1 && width_ > 1 ? 4 : 1;
    const std::int64_t queries = heads_ * arguments_.queryCount.value;

    // Few queries get large workgroups and, if their keys are many, several each.
    const std::int64_t keys = arguments_.keyCount.value;
    std::int64_t threads = queries >= 16 * device.cores || keys <= 32 ? device.subgroup
                           : queries >= 2 * device.cores || keys <= 128
                               ? 128
                               : std::min<std::int64_t>(device.maxThreads, 512);
    const auto sharedBytes = [&] { return 16 * threads + 4 * (3 + threads / device.subgroup) * lanes * held * width_; };
    while (threads > device.subgroup && sharedBytes() > device.sharedBytes) threads /= 2;
    if (sharedBytes() > device.sharedBytes) return false;
    const std::int64_t splits = std::max<std::int64_t>(std::min(keys / 1024, 2 * device.cores / queries), 1);
    arguments_.queryBlocks = arguments_.queryCount.value;
    arguments_.splits = splits;
    if (splits > 1)
      arguments_.partials = context.temporary({queries, splits, arguments_.valueWidth.value + 2}, DType::Float32);

    auto constants = this->constants<shaders::AttentionQuery>(width_);
    std::tie(constants.lanes, constants.held, constants.inFlight) = std::tuple(lanes, held, inFlight);
    if (token != nullptr) describeToken(context, *token, constants);
    launch(context, {queries * splits, threads}, constants, arguments_);
    if (splits > 1) launch(context, {queries, 128}, shaders::AttentionMerge{dtype_, 1}, arguments_);
    return true;
  }

 private:
  template <class S>
  [[nodiscard]] S constants(std::int64_t width) const {
    return {.dtype = dtype_,
            .width = width,
            .hasMask = settings_.mask.has_value(),
            .maskDType = settings_.mask ? settings_.mask->dtype() : DType::Bool,
            .hasSoftCap = settings_.softCap > 0};
  }

  void describeToken(const Context& context, const kernels::NewToken& token, shaders::AttentionQuery& constants) {
    constants.appends = true;
    constants.angleDType = token.cosines ? token.cosines->dtype() : dtype_;
    constants.isInterleaved = token.interleaved;
    arguments_.pairs = token.cosines ? token.cosines->size(3) : 0;
    arguments_.newKey = headsOf(token.key);
    arguments_.newValue = headsOf(token.value);
    arguments_.cosines = headsOf(token.cosines);
    arguments_.sines = headsOf(token.sines);
    arguments_.starts = token.starts;
    arguments_.startStride = token.starts.strides()[0];
    arguments_.site = faultSite(context, kernels::SliceUpdate::name);
  }

  shaders::AttentionArguments arguments_;
  const AttentionSettings& settings_;
  DType dtype_;
  std::int64_t heads_;  // Of the whole batch.
  std::int64_t widest_;
  std::int64_t width_;
  bool isAligned_;
};

bool attend(Context& context, Tensor& out, const Tensor& queries, const Tensor& keys, const Tensor& values,
            const AttentionSettings& settings) {
  AttentionJob job(out, queries, keys, values, settings);
  return job.runOnMatrices(context) || job.runByQueries(context, nullptr);
}

bool appendAndAttend(Context& context, Tensor& out, const Tensor& queries, Tensor& keys, Tensor& values,
                     const kernels::NewToken& token, const AttentionSettings& settings) {
  if (queries.size(2) > 1 || (token.cosines && token.cosines->dtype() == DType::Float64)) return false;
  return AttentionJob(out, queries, keys, values, settings).runByQueries(context, &token);
}

bool rotate(Context& context, Tensor& out, const Tensor& x, const kernels::Angles& angles) {
  if (angles.cosines.dtype() == DType::Float64 || x.size() > kMaxCount) return false;
  launch(context, gridOver(context, x.size()),
         shaders::Rotary{x.dtype(), 1, angles.cosines.dtype(), angles.interleaved},
         {headsOf(out), headsOf(x), headsOf(angles.cosines), headsOf(angles.sines), angles.cosines.size(3), x.size(),
          x.size(1), x.size(2), x.size(3)});
  return true;
}

const Registrar<kernels::Attention> attentionRegistrar(kName, kPacketDTypes, attend);
const Registrar<kernels::AppendAndAttend> appendRegistrar(kName, kPacketDTypes, appendAndAttend);
const Registrar<kernels::RotaryEmbedding> rotaryRegistrar(kName, kPacketDTypes, rotate);

}  // namespace
}  // namespace tenon::vulkan
