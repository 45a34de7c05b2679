// Attention, a block of queries at a time, so that the scores never leave the cache. The arithmetic is that of the
// separate ops.

#include <tenon/kernels/elementwise/arithmetic.hpp>
#include <tenon/kernels/fused_layers.hpp>
#include <tenon/kernels/normalize.hpp>

#include "fusion/tasks.hpp"
#include "primitives/gemm.hpp"
#include "primitives/map.hpp"

namespace tenon::cpu {
namespace {

/// Where a row of the scores has its part of the mask.
const float* maskRow(const Tensor& mask, std::int64_t row) {
  const float* start = backend::data<float>(mask);
  for (int axis = mask.rank() - 2; axis >= 0; row /= mask.shape()[axis--])
    start += row % mask.shape()[axis] * mask.strides()[axis];
  return start;
}

/// `scales` has room for one row.
void scaleAndMask(float* scores, Tile tile, std::int64_t firstRow, const kernels::ScoreSteps& steps, float* scales) {
  const auto function = [](std::string_view name) { return &rowFunctions().at({name, DType::Float32}); };
  static const std::array kScaling{function(kernels::Multiply::name), function(kernels::Divide::name)};
  static const RowFunction* const kMasking = function(kernels::Add::name);
  const float scale = steps.scaleTensor ? *backend::data<float>(*steps.scaleTensor) : static_cast<float>(steps.scale);
  std::fill_n(scales, tile.columns, scale);
  for (std::int64_t row = 0; row < tile.rows; ++row, scores += tile.columns) {
    const auto apply = [&](const RowFunction* f, const float* other) {
      const std::array operands{reinterpret_cast<const std::byte*>(scores), reinterpret_cast<const std::byte*>(other)};
      f->apply(reinterpret_cast<std::byte*>(scores), operands.data(), tile.columns);
    };
    if (scale != 1) apply(kScaling[steps.divides ? 1 : 0], scales);
    if (steps.mask) apply(kMasking, maskRow(*steps.mask, firstRow + row));
  }
}

bool attention(Context& context, Tensor& out, const Tensor& q, const Tensor& k, const kernels::ScoreSteps& steps,
               const Tensor& v) {
  constexpr std::int64_t kLeastQueries = 8;  // Products of fewer rows have kernels of their own.
  constexpr std::int64_t kLeastScores = 1024;
  const std::int64_t queries = q.size(1);
  const std::int64_t keys = k.size(2);
  if (queries < kLeastQueries || queries * keys < kLeastScores) return false;
  const std::int64_t mostRows = keys <= 512 ? kMaxBlockRows : keys <= 2048 ? 96 : 48;
  const std::int64_t forThreads = std::min(backend::ceilDiv(threadCount(), q.size(0)), queries / kLeastQueries);
  const std::int64_t blocks = std::max(backend::ceilDiv(queries, mostRows), forThreads);

  const auto packed = [&](const Tensor& b) {
    if (blocks == 1) return b;
    const Tensor& panels = context.temporary(panelsShapeFor(b.shape()), b.dtype());
    if (!backend::isDryRun()) packPanels(panels, b);
    return panels;
  };
  const Tensor packedKeys = packed(k);
  const Tensor packedValues = packed(v);
  auto* const softmax = registry::find<kernels::Softmax>(backend::backendId(out.device()), out.dtype());
  const std::int64_t height = backend::ceilDiv(queries, blocks);
  runTasks(context, q.size(0) * blocks, (height + 1) * keys, [&](std::int64_t task, const Tensor& scratch) {
    const Slice item{task / blocks, task / blocks + 1};
    const std::int64_t top = queries * (task % blocks) / blocks;
    const std::int64_t bottom = queries * (task % blocks + 1) / blocks;
    const auto rowsOf = [&](const Tensor& x) { return x.slice(0, item).slice(1, {top, bottom}); };
    Tensor scores = carve(scratch, 0, {bottom - top, keys});
    const Tensor stacked = scores.unsqueeze(0);
    multiply({stacked.unsqueeze(0), MatrixRows(rowsOf(q)), packedKeys.slice(0, item), {}});
    auto* const values = backend::data<float>(scores);
    scaleAndMask(values, {bottom - top, keys}, task / blocks * queries + top, steps, values + height * keys);
    softmax(context, scores, scores);
    multiply({rowsOf(out).unsqueeze(0), MatrixRows(stacked), packedValues.slice(0, item), {}});
  });
  return true;
}

const Registrar<kernels::FusedAttention> attentionRegistrar(kName, {DType::Float32}, attention);

}  // namespace
}  // namespace tenon::cpu
