#pragma once

#include <array>
#include <cstdint>

#include <tenon/kernels/exact/sums.hpp>

#include "primitives/tiles.hpp"

// Tenon's product of float32 and 16-bit floats. It makes no plan for a shape, so the first call is as fast as the rest.
// A sum is float32 fused multiply-adds in index order within blocks of the depth, whose sums add in order, whatever the
// threads. That is exact mode's order too. Only AMX has another.
namespace tenon::cpu {

inline constexpr std::array kGemmDTypes{DType::Float32, DType::Float16, DType::BFloat16};

inline constexpr std::int64_t kBlockDepth = kernels::exact::kDotBlock;
inline constexpr std::int64_t kMaxBlockRows = 144;

/// Some rows of the left operand, as float32. Each is a few runs of adjacent values, which may lie anywhere.
struct RowRuns {
  static constexpr std::int64_t kMinLength = 8;  ///< Of all runs but the first and the last.
  static constexpr std::int64_t kMaxCount = kBlockDepth / kMinLength + 2;

  /// One run for each row.
  void setMatrix(const float* first, std::int64_t stride, std::int64_t height, std::int64_t depth) {
    count = 1;
    lengths[0] = depth;
    for (std::int64_t row = 0; row < height; ++row) starts[row] = first + row * stride;
  }

  std::int64_t count;
  std::array<std::int64_t, kMaxCount> lengths;
  std::array<const float*, kMaxCount * kMaxBlockRows> starts;         ///< As [runs, rows].
  alignas(64) std::array<float, kMaxBlockRows * kBlockDepth> copies;  ///< For values that lie in another form.
};

/// The left operand, which the product reads a block at a time.
class GemmRows {
 public:
  /// Rows `[top, top + height)` of one item, from column `first` for `depth`.
  virtual void read(std::int64_t item, std::int64_t top, std::int64_t height, std::int64_t first, std::int64_t depth,
                    RowRuns& runs) const = 0;

  /// The item as it lies in memory. The data is null if it is no matrix there.
  [[nodiscard]] virtual Plane asMatrix(std::int64_t /*item*/) const { return {}; }

 protected:
  ~GemmRows() = default;
};

/// A tensor of [items, m, k], with any strides.
class MatrixRows final : public GemmRows {
 public:
  explicit MatrixRows(const Tensor& a);

  void read(std::int64_t item, std::int64_t top, std::int64_t height, std::int64_t first, std::int64_t depth,
            RowRuns& runs) const override;
  [[nodiscard]] Plane asMatrix(std::int64_t item) const override { return matrix_.at(item * itemStride_); }

 private:
  Plane matrix_;
  std::int64_t itemStride_;
};

/// Each item is one group of one element of a batch. A group has its own `b`, and its own stretch of the features.
struct Gemm {
  const Tensor& out;  ///< [batch, groups, m, n], with any strides.
  const GemmRows& a;
  /// [1 or items, k, n] with any strides, or [groups or items, panels, k, width].
  const Tensor& b;
  const kernels::Epilogue& epilogue;
  /// The part of the depth outside which `a` is all zeros. It is not empty.
  std::int64_t first = 0;
  std::int64_t end = b.size(-2);
};

/// Not for a dry run.
void multiply(const Gemm& gemm);

/// The shape of the panels for matrices of [items, k, n], and a copy of those into them.
[[nodiscard]] Shape panelsShapeFor(const Shape& matrices);
void packPanels(const Tensor& panels, const Tensor& matrices);

}  // namespace tenon::cpu
