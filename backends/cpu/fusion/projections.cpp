// Sibling products of a few rows share one parallel loop, since waking the threads takes as long as reading a small
// matrix.

#include <cmath>

#include <tenon/kernels/quantized_decoding.hpp>

#include "backend.hpp"
#include "kernels/matmul_few_rows.hpp"
#include "kernels/quantized_linear.hpp"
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

/// Products with plain weights. Threads share their outputs in units of `kUnit`.
class FloatProducts {
 public:
  static constexpr std::int64_t kUnit = 1;

  explicit FloatProducts(const Projections& projections) : weights_(projections.weights) {}

  [[nodiscard]] std::int64_t outputs(std::size_t i) const { return weights_[i].value().size(0); }
  [[nodiscard]] static std::int64_t grain(std::int64_t units, std::int64_t depth) { return fewRowsGrain(units, depth); }
  void setRows(float* rows, Tile /*size*/) { rows_ = rows; }

  void multiply(float* sums, std::int64_t sumStride, std::size_t i, std::int64_t left, Tile size) const {
    const Tensor& weight = weights_[i].value();
    const Plane columns{backend::data(weight), weight.dtype(), 1, weight.strides()[0]};
    const std::int64_t depth = weight.size(1);
    multiplyRows({sums, sumStride, rows_, depth, columns.at(left * columns.stride), depth, size.columns}, size.rows);
  }

 private:
  const decltype(Projections::weights)& weights_;
  const float* rows_ = nullptr;
};

class QuantizedProducts {
 public:
  static constexpr std::int64_t kUnit = kernels::kPanelOutputs;

  QuantizedProducts(Context& context, std::int64_t rows, const kernels::QuantizedWeights& weights)
      : weights_(weights), input_(context, rows, weights[0]) {}

  [[nodiscard]] std::int64_t outputs(std::size_t i) const { return weights_[i].outputs; }
  [[nodiscard]] static std::int64_t grain(std::int64_t /*units*/, std::int64_t depth) {
    return quantizedGrain(1, depth);
  }
  void setRows(float* rows, Tile size) const {
    input_.fill({reinterpret_cast<std::byte*>(rows), DType::Float32, size.columns}, 0, size.rows);
  }

  void multiply(float* sums, std::int64_t sumStride, std::size_t i, std::int64_t left, Tile size) const {
    input_.multiply(sums, sumStride, kernels::QuantizedView(weights_[i]), 0, left, size);
  }

 private:
  const kernels::QuantizedWeights& weights_;
  QuantizedInput input_;
};

template <class Products>
bool projectBy(Products products, Context& context, Tensor& out, const Tensor& x, const Projections& projections) {
  constexpr std::int64_t kUnit = Products::kUnit;
  const SplitActivation gate(projections.activation);
  if (projections.isGated && (gate.clamp != Clamp::None || projections.biases[0] || projections.biases[1]))
    return false;
  const Tile size{x.size(0), x.size(1)};
  auto* const rows = backend::data<float>(context.temporary({size.rows + 1, size.columns}, DType::Float32));
  if (backend::isDryRun()) return true;
  widenTile(rows, size.columns, {backend::data(x), x.dtype(), x.strides()[0]}, size);
  if (projections.normEpsilon) normalizeRows(rows, size, projections, *projections.normEpsilon, rows + size.size());
  products.setRows(rows, size);

  // A gated pair is written out by the first's writer.
  const auto writerOf = [&](std::size_t i) {
    const bool ends = i == 0 && !projections.isGated;
    return ResultWriter(out.slice(0, {.start = projections.offsets[i]}), products.outputs(i), 1,
                        {projections.biases[i], ends ? projections.activation : Activation::None,
                         ends ? projections.residual : std::nullopt});
  };
  const std::size_t results = projections.isGated ? 1 : projections.count;
  std::array<std::optional<ResultWriter>, Projections::kMaxCount> writers;
  std::array<std::int64_t, Projections::kMaxCount + 1> starts{};
  for (std::size_t i = 0; i < results; ++i) {
    writers[i].emplace(writerOf(i));
    starts[i + 1] = starts[i] + backend::ceilDiv(products.outputs(i), kUnit);
  }

  const std::int64_t grain = Products::grain(starts[results], size.columns * (projections.isGated ? 2 : 1));
  backend::parallelFor(starts[results], grain, [&](std::int64_t begin, std::int64_t end) {
    ProjectedSums sums;
    ProjectedSums factors;
    for (std::int64_t count = 0; begin < end; begin += count) {
      const std::size_t i = std::upper_bound(starts.begin(), starts.begin() + results, begin) - starts.begin() - 1;
      count = std::min({kProjectedColumns / kUnit, starts[i + 1] - begin, end - begin});
      const std::int64_t left = (begin - starts[i]) * kUnit;
      const std::int64_t stride = count * kUnit;
      const Tile part{size.rows, std::min(stride, products.outputs(i) - left)};
      products.multiply(sums.data(), stride, i, left, part);
      if (projections.isGated) {
        products.multiply(factors.data(), stride, 1, left, part);
        gate.applyRest(sums.data(), size.rows * stride);
        for (std::int64_t k = 0; k < size.rows * stride; ++k) sums[k] *= factors[k];
      }
      writers[i].value().write(sums.data(), stride, part, left, left);
    }
  });
  return true;
}

bool project(Context& context, Tensor& out, const Tensor& x, const Projections& projections) {
  return projectBy(FloatProducts(projections), context, out, x, projections);
}

bool projectQuantized(Context& context, Tensor& out, const Tensor& x, const kernels::QuantizedWeights& weights,
                      const Projections& projections) {
  return projectBy(QuantizedProducts(context, x.size(0), weights), context, out, x, projections);
}

const Registrar<kernels::Project> projectRegistrar(kName, kGemmDTypes, project);
const Registrar<kernels::ProjectQuantized> projectQuantizedRegistrar(kName, kGemmDTypes, projectQuantized);

}  // namespace
}  // namespace tenon::cpu
