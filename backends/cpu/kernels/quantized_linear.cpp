#include "kernels/quantized_linear.hpp"

#include <algorithm>

#include "primitives/gemm_blocks.hpp"
#include "primitives/gemm_tile.hpp"
#include "primitives/thread_buffers.hpp"

namespace tenon::cpu {

using kernels::kBlockInputs;
using kernels::kPanelOutputs;

QuantizedInput::QuantizedInput(Context& context, std::int64_t rows, const kernels::QuantizedPanels& like)
    : kernels_(quantizedKernels().at(like.format.bits)),
      inputs_(like.inputs),
      blocks_(like.codes.size(1)),
      isRounded_(like.quantizesActivations),
      rows_(context.workspace(rows * blocks_ * (isRounded_ ? std::int64_t{sizeof(RoundedBlock)} : kBlockInputs * 4))) {}

void QuantizedInput::fill(const Plane& from, std::int64_t top, std::int64_t height) const {
  std::array<float, kStretchBlocks * kBlockInputs> staged;
  for (std::int64_t row = top; row < top + height; ++row) {
    for (std::int64_t block = 0; block < blocks_; block += kStretchBlocks) {
      const std::int64_t blocks = std::min(kStretchBlocks, blocks_ - block);
      const std::int64_t count = std::min(blocks * kBlockInputs, inputs_ - block * kBlockInputs);
      const std::int64_t at = row * blocks_ + block;
      float* const values = isRounded_ ? staged.data() : reinterpret_cast<float*>(rows_) + at * kBlockInputs;
      widenTile(values, 0, from.at(row * from.rowStride + block * kBlockInputs), {1, count});
      std::fill(values + count, values + blocks * kBlockInputs, 0);
      if (isRounded_) kernels_.round(reinterpret_cast<RoundedBlock*>(rows_) + at, values, blocks);
    }
  }
}

void QuantizedInput::multiply(float* sums, std::int64_t sumStride, const kernels::QuantizedView& weight,
                              std::int64_t top, std::int64_t left, Tile size) const {
  if (!isRounded_ && size.rows > 4) return multiplyByTiles(sums, sumStride, weight, top, left, size);
  auto& stretch = threadsOwn<QuantizedStretch>();
  for (std::int64_t column = 0; column < size.columns; column += kPanelOutputs, sums += kPanelOutputs) {
    for (std::int64_t row = 0; row < size.rows; ++row) std::fill_n(sums + row * sumStride, kPanelOutputs, 0);
    for (std::int64_t block = 0; block < blocks_; block += kStretchBlocks) {
      kernels_.read(stretch, weight, (left + column) / kPanelOutputs, block, std::min(kStretchBlocks, blocks_ - block));
      const std::int64_t at = top * blocks_ + block;
      if (isRounded_) {
        kernels_.multiplyRounded(stretch,
                                 {sums, sumStride, reinterpret_cast<RoundedBlock*>(rows_) + at, blocks_, size.rows});
      } else {
        kernels_.multiplyFloats(stretch, {sums, sumStride, reinterpret_cast<float*>(rows_) + at * kBlockInputs,
                                          blocks_ * kBlockInputs, size.rows});
      }
    }
  }
}

/// Many rows are worth writing the weights out for, in pieces as wide as a product of floats takes.
void QuantizedInput::multiplyByTiles(float* sums, std::int64_t sumStride, const kernels::QuantizedView& weight,
                                     std::int64_t top, std::int64_t left, Tile size) const {
  constexpr std::int64_t kBlocks = 16;
  struct Buffers {
    QuantizedStretch stretch;
    alignas(64) std::array<float, kBlocks * kBlockInputs * kMaxPanelWidth> weights;
  };
  auto& [stretch, weights] = threadsOwn<Buffers>();
  std::array<const float*, kMaxBlockRows> starts;
  GemmTile product{};
  product.a = starts.data();
  product.runLengths = &product.depth;
  product.runCount = 1;
  product.outStride = sumStride;
  product.prefetch = reinterpret_cast<const char*>(weights.data());
  const std::int64_t widest = std::max(kPanelOutputs, gemmKernels().panelWidth);
  for (std::int64_t column = 0; column < size.columns; column += widest) {
    const std::int64_t width = std::min(widest, backend::ceilDiv(size.columns - column, kPanelOutputs) * kPanelOutputs);
    product.bStride = width;
    product.columns = std::min(width, gemmKernels().panelWidth);
    for (std::int64_t block = 0; block < blocks_; block += kBlocks) {
      const std::int64_t count = std::min(kBlocks, blocks_ - block);
      for (std::int64_t i = 0; i < width; i += kPanelOutputs) {
        kernels_.read(stretch, weight, (left + column + i) / kPanelOutputs, block, count);
        kernels_.dequantize(stretch, &weights[i], width);
      }
      product.depth = count * kBlockInputs;
      product.accumulates = block > 0;
      for (std::int64_t row = 0; row < size.rows; ++row)
        starts[row] = reinterpret_cast<const float*>(rows_) + ((top + row) * blocks_ + block) * kBlockInputs;
      for (std::int64_t i = 0; i < width; i += product.columns) {
        product.b = &weights[i];
        product.out = sums + column + i;
        gemmKernels().multiply(product, size.rows);
      }
    }
  }
}

namespace {

bool quantizedLinear(Context& context, Tensor& out, const Tensor& x, const kernels::QuantizedPanels& weight,
                     const kernels::Epilogue& epilogue) {
  using backend::ceilDiv;
  constexpr std::int64_t kMaxRows = 128;
  const std::int64_t rows = x.size(0);
  const QuantizedInput input(context, rows, weight);
  if (backend::isDryRun()) return true;
  backend::parallelFor(rows, ceilDiv(kGrain, weight.inputs), [&](std::int64_t begin, std::int64_t end) {
    input.fill({backend::data(x), x.dtype(), weight.inputs}, begin, end - begin);
  });

  const kernels::QuantizedView view(weight);
  const ResultWriter writer(out, weight.outputs, 1, epilogue);
  const std::int64_t height = ceilDiv(rows, 4 * ceilDiv(rows, kMaxRows)) * 4;
  const std::int64_t panels = weight.codes.size(0);
  backend::parallelFor(
      ceilDiv(rows, height) * panels, quantizedGrain(height, weight.inputs), [&](std::int64_t begin, std::int64_t end) {
        alignas(64) std::array<float, kMaxRows * 2 * kPanelOutputs> sums;
        for (std::int64_t count = 0; begin < end; begin += count) {
          count = std::min({std::ssize(sums) / kPanelOutputs / height, end - begin, panels - begin % panels});
          const std::int64_t top = begin / panels * height;
          const std::int64_t left = begin % panels * kPanelOutputs;
          const Tile size{std::min(height, rows - top), std::min(count * kPanelOutputs, weight.outputs - left)};
          input.multiply(sums.data(), count * kPanelOutputs, view, top, left, size);
          writer.write(sums.data(), count * kPanelOutputs, size, top * weight.outputs + left, left);
        }
      });
  return true;
}

const Registrar<kernels::QuantizedLinear> quantizedLinearRegistrar(kName, kGemmDTypes, quantizedLinear);

}  // namespace
}  // namespace tenon::cpu
