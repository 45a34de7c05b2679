// Products of a few rows with plain or quantised weights, and the rows of quantised ones.

#include "kernels/project.hpp"

#include <tenon/kernels/quantized_decoding.hpp>

namespace tenon::vulkan {
namespace {

using kernels::Projections;

constexpr std::int64_t kTeamOutputs = 4;
constexpr std::int64_t kMaxQuantizedRows = 16;  // Past that, it pays to write the weights out for a plain product.

/// The arguments of projection.glsl, and the constants that its two shaders share.
class ProjectionJob {
 public:
  ProjectionJob(const Tensor& out, const Tensor& x, const Projections& projections)
      : arguments{.x = x,
                  .normWeight = projections.normWeight,
                  .residual = projections.residual,
                  .rowStride = x.size(0) > 1 ? x.strides()[0] : 0,
                  .rows = x.size(0),
                  .depth = x.size(1),
                  .epsilon = projections.normEpsilon.value_or(0),
                  .rowBlocks = ceilDiv(x.size(0), Projections::kMaxRows)},
        projections_(projections),
        dtype_(x.dtype()) {
    for (std::size_t i = 0; i < projections.count; ++i) {
      arguments.products.at(i).bias = projections.biases.at(i);
      arguments.products.at(i).results = backend::data(out) + projections.offsets.at(i) * itemSize(dtype_);
    }
  }

  /// Gives each workgroup so many teams. The result is the number of workgroups.
  std::int64_t shareOut(std::int64_t teams) {
    std::int64_t groups = 0;
    for (std::size_t i = 0; shaders::Projection& product : arguments.products) {
      const bool hasGroups = i++ < (projections_.isGated ? 1 : projections_.count);
      product.firstGroup = hasGroups ? groups : kMaxCount;
      if (hasGroups) groups += ceilDiv(product.outputs.value, kTeamOutputs * teams);
    }
    return groups * arguments.rowBlocks.value;
  }

  template <class S>
  [[nodiscard]] S constants(std::int64_t width) const {
    return {.dtype = dtype_,
            .width = width,
            .activation = projections_.activation,
            .rows = arguments.rows.value == 1 ? 1 : Projections::kMaxRows,
            .isGated = projections_.isGated,
            .normalizes = projections_.normEpsilon.has_value(),
            .hasNormWeight = projections_.normWeight.has_value()};
  }

  shaders::ProjectArguments arguments;

 private:
  const Projections& projections_;
  DType dtype_;
};

shaders::Panels panelsOf(const kernels::QuantizedPanels& matrix) {
  return {matrix.codes, matrix.scales, matrix.factors, matrix.codes.size(1), matrix.scales.size(1)};
}

template <class S>
S withFormat(S constants, const kernels::QuantizedFormat& format) {
  constants.bits = format.bits;
  constants.groupLog2 = format.groupLog2;
  constants.shift = format.shift;
  constants.scaleDType = format.scaleDType;
  return constants;
}

bool projectQuantized(Context& context, Tensor& out, const Tensor& x, const kernels::QuantizedWeights& weights,
                      const Projections& projections) {
  if (x.size(0) > kMaxQuantizedRows || weights[0].quantizesActivations) return false;
  ProjectionJob job(out, x, projections);
  const std::int64_t width = packetWidth(x.dtype(), {x.size(1), job.arguments.rowStride}, {x, projections.normWeight});
  if (width == 1) return false;
  for (std::size_t i = 0; i < projections.count; ++i) {
    job.arguments.products.at(i).weight = panelsOf(weights.at(i));
    job.arguments.products.at(i).outputs = weights.at(i).outputs;
  }
  // A workgroup takes a whole panel, or a part of one if there would be too few.
  std::int64_t teams = kernels::kPanelOutputs / kTeamOutputs;
  while (teams > 2 && job.shareOut(teams) < limitsOf(context).cores) teams /= 2;
  const std::int64_t threads = teams * weights[0].codes.size(1) <= 128 ? 128 : usualThreads(context);
  job.arguments.team = threads / teams;
  const std::int64_t groups = job.shareOut(teams);
  launch(context, {groups, threads}, withFormat(job.constants<shaders::ProjectQuantized>(width), weights[0].format),
         job.arguments);
  return true;
}

bool quantizedLinear(Context& context, Tensor& out, const Tensor& x, const kernels::QuantizedPanels& weight,
                     const kernels::Epilogue& epilogue) {
  return projectQuantized(
      context, out, x, {{weight}},
      {.count = 1, .biases = {epilogue.bias}, .residual = epilogue.residual, .activation = epilogue.activation});
}

bool dequantizeRows(Context& context, Tensor& out, const kernels::QuantizedPanels& matrix,
                    const std::optional<Tensor>& indices) {
  launch(context, gridOver(context, Uint(out.size(0) * matrix.codes.size(1)).value),
         withFormat(shaders::Dequantize{out.dtype(), packetWidth(out.dtype(), {matrix.inputs}, {out})}, matrix.format),
         {out, indices, panelsOf(matrix), faultSite(context, "embedding"), matrix.outputs, matrix.inputs, out.size(0)});
  return true;
}

const Registrar<kernels::Project> projectRegistrar(kName, kPacketDTypes, project);
const Registrar<kernels::ProjectQuantized> projectQuantizedRegistrar(kName, kPacketDTypes, projectQuantized);
const Registrar<kernels::QuantizedLinear> quantizedLinearRegistrar(kName, kPacketDTypes, quantizedLinear);
const Registrar<kernels::DequantizeRows> dequantizeRegistrar(kName, kPacketDTypes, dequantizeRows);

}  // namespace

bool project(Context& context, Tensor& out, const Tensor& x, const Projections& projections) {
  ProjectionJob job(out, x, projections);
  std::int64_t width = packetWidth(x.dtype(), {x.size(1), job.arguments.rowStride}, {x, projections.normWeight});
  for (std::size_t i = 0; i < projections.count; ++i) {
    const Tensor& weight = projections.weights.at(i).value();
    shaders::Projection& product = job.arguments.products.at(i);
    product.weight.codes = weight;
    product.weightStride = weight.strides()[0];
    product.outputs = weight.size(0);
    width = std::min(width, packetWidth(x.dtype(), {product.weightStride}, {weight}));
  }
  // Teams are as large as it takes to fill the device, and to keep each thread's sum short.
  const std::int64_t threads = usualThreads(context);
  const std::int64_t packets = x.size(1) / width;
  std::int64_t team = std::clamp(ceilPowerOfTwo(ceilDiv(packets, 2)), kTeamOutputs, threads);
  while (team > limitsOf(context).subgroup && packets < 8 * team &&
         job.shareOut(threads / team) > 2 * limitsOf(context).cores) {
    team /= 2;
  }
  job.arguments.team = team;
  const std::int64_t groups = job.shareOut(threads / team);
  launch(context, {groups, threads}, job.constants<shaders::Project>(width), job.arguments);
  return true;
}

}  // namespace tenon::vulkan
