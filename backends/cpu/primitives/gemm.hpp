#pragma once

#include <cstdint>

#include <tenon/kernels/epilogue.hpp>

// Tenon's float32 product. It makes no plan for a shape, so the first call is as fast as the rest. A sum is fused
// multiply-adds in index order within blocks of the depth, whose sums add in order, whatever the threads.
namespace tenon::cpu {

/// The left operand, which the product reads a block at a time.
class GemmRows {
 public:
  struct Block {
    const float* data;
    std::int64_t stride;
  };

  /// Rows `[top, top + height)` of one item, from column `first` for `depth`. They are where they lie, or in `buffer`.
  [[nodiscard]] virtual Block read(std::int64_t item, std::int64_t top, std::int64_t height, std::int64_t first,
                                   std::int64_t depth, float* buffer) const = 0;

 protected:
  ~GemmRows() = default;
};

/// A tensor of [batch, m, k], with any strides.
class MatrixRows final : public GemmRows {
 public:
  explicit MatrixRows(const Tensor& a);

  [[nodiscard]] Block read(std::int64_t item, std::int64_t top, std::int64_t height, std::int64_t first,
                           std::int64_t depth, float* buffer) const override;

 private:
  float* data_;
  Strides strides_;
};

struct Gemm {
  float* out;  ///< A row-major [batch, m, n].
  std::int64_t batch;
  std::int64_t m;
  std::int64_t n;
  const GemmRows& a;
  const Tensor& b;  ///< [batch, k, n] with any strides, or panels.
  bool isPacked;
  const kernels::Epilogue& epilogue;
  /// The part of the depth outside which `a` is all zeros. It is not empty.
  std::int64_t first = 0;
  std::int64_t end = b.size(1);
};

/// Not for a dry run.
void multiply(const Gemm& gemm);

}  // namespace tenon::cpu
