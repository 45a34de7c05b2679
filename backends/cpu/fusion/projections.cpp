// Sibling products of a few rows share one parallel loop, since waking the threads takes as long as reading a small
// matrix.

#include <cmath>

#include <tenon/kernels/fused_decoding.hpp>

#include "backend.hpp"
#include "kernels/matmul_few_rows.hpp"
#include "primitives/gemm_blocks.hpp"

namespace tenon::cpu {
namespace {

using kernels::Projections;

constexpr std::int64_t kProjectedColumns = 256;  // At a time.

using ProjectedSums = std::array<float, Projections::kMaxRows * kProjectedColumns>;

/// `spare` has room for a row.
void normalizeRows(float* rows, Tile size, const Projections& projections, double epsilon, float* spare) {
  std::fill_n(spare, size.columns, 1);
  if (const auto& weight = projections.normWeight)
    widenTile(spare, 0, {backend::data(*weight), weight->dtype()}, {1, size.columns});
  for (std::int64_t row = 0; row < size.rows; ++row, rows += size.columns) {
    float squares = 0;
    multiplyRows({&squares, 1, rows, 0, {reinterpret_cast<std::byte*>(rows), DType::Float32, 1}, size.columns, 1}, 1);
    const auto scale = static_cast<float>(1 / std::sqrt(squares / static_cast<double>(size.columns) + epsilon));
    for (std::int64_t i = 0; i < size.columns; ++i) rows[i] *= scale * spare[i];
  }
}

bool project(Context& context, Tensor& out, const Tensor& x, const Projections& projections) {
  const SplitActivation gate(projections.activation);
  if (projections.isGated && (gate.clamp != Clamp::None || projections.biases[0] || projections.biases[1]))
    return false;
  const Tile size{x.size(0), x.size(1)};
  auto* const rows = backend::data<float>(context.temporary({size.rows + 1, size.columns}, DType::Float32));
  if (backend::isDryRun()) return true;
  widenTile(rows, size.columns, {backend::data(x), x.dtype(), x.strides()[0]}, size);
  if (projections.normEpsilon) normalizeRows(rows, size, projections, *projections.normEpsilon, rows + size.size());

  // A gated pair is written out by the first's writer.
  const auto writerOf = [&](std::size_t i) {
    const std::int64_t outputs = projections.weights[i].value().size(0);
    const bool ends = i == 0 && !projections.isGated;
    return ResultWriter(out.slice(0, {.start = projections.offsets[i]}), outputs, 1,
                        {projections.biases[i], ends ? projections.activation : Activation::None,
                         ends ? projections.residual : std::nullopt});
  };
  const std::size_t results = projections.isGated ? 1 : projections.count;
  std::array<std::optional<ResultWriter>, Projections::kMaxCount> writers;
  std::array<std::int64_t, Projections::kMaxCount + 1> starts{};
  for (std::size_t i = 0; i < results; ++i) {
    writers[i].emplace(writerOf(i));
    starts[i + 1] = starts[i] + projections.weights[i].value().size(0);
  }

  const auto multiplyColumns = [&](ProjectedSums& sums, std::size_t i, std::int64_t left, std::int64_t count) {
    const Tensor& weight = projections.weights[i].value();
    const Plane columns{backend::data(weight), weight.dtype(), 1, weight.strides()[0]};
    multiplyRows({sums.data(), count, rows, size.columns, columns.at(left * columns.stride), size.columns, count},
                 size.rows);
  };
  const std::int64_t grain = fewRowsGrain(starts[results], size.columns * (projections.isGated ? 2 : 1));
  backend::parallelFor(starts[results], grain, [&](std::int64_t begin, std::int64_t end) {
    ProjectedSums sums;
    ProjectedSums factors;
    for (std::int64_t count = 0; begin < end; begin += count) {
      const std::size_t i = std::upper_bound(starts.begin(), starts.begin() + results, begin) - starts.begin() - 1;
      const std::int64_t left = begin - starts[i];
      count = std::min({kProjectedColumns, starts[i + 1] - begin, end - begin});
      multiplyColumns(sums, i, left, count);
      if (projections.isGated) {
        multiplyColumns(factors, 1, left, count);
        gate.applyRest(sums.data(), size.rows * count);
        for (std::int64_t k = 0; k < size.rows * count; ++k) sums[k] *= factors[k];
      }
      writers[i].value().write(sums.data(), count, {size.rows, count}, left, left);
    }
  });
  return true;
}

const Registrar<kernels::Project> projectRegistrar(kName, kGemmDTypes, project);

}  // namespace
}  // namespace tenon::cpu
