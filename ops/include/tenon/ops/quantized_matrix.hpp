#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <tenon/ops/matmul.hpp>

namespace tenon {

namespace kernels {
struct QuantizedPanels;
}

struct QuantizedMatrixOptions {
  int bits = 4;                 ///< 4, 5, 6 or 8.
  std::int64_t groupSize = 32;  ///< The inputs that share a scale: a power of two, from 16 on.
  bool symmetric = true;        ///< If not, each group has an offset too.
};

/// A weight of [outputs, inputs] that is held as packed codes, with a scale for each group of a row's inputs. It never
/// changes, and copies share it. docs/quantization.md has the formats.
class TENON_API QuantizedMatrix {
 public:
  /// Rounds each value to the nearest code, on the weight's device. Throws ValueError unless all are finite. Waits.
  explicit QuantizedMatrix(const Tensor& weight, const QuantizedMatrixOptions& options = {});

  /// The values `(codes - zeroPoints) * scales`. `codes` is [outputs, inputs], with one integer from 0 to 2^bits - 1
  /// in each element; the others are [outputs, groups]. The zero point is otherwise 2^(bits - 1). Waits.
  [[nodiscard]] static QuantizedMatrix fromCodes(const Tensor& codes, const Tensor& scales, int bits,
                                                 std::int64_t groupSize, const std::optional<Tensor>& zeroPoints = {});

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] int bits() const;
  [[nodiscard]] std::int64_t groupSize() const;
  /// The memory that it takes.
  [[nodiscard]] std::int64_t bytes() const;

  [[nodiscard]] QuantizedMatrix to(Device device) const;

  /// The same weight, whose products first round each 32 inputs to int8 with a scale of their own. That adds an error
  /// of about 0.5%, and is several times as fast on a CPU.
  [[nodiscard]] QuantizedMatrix withInt8Activations() const;

  [[nodiscard]] Tensor dequantize(DType dtype = DType::Float32) const;

  /// These two are part of the backend interface, and stable only as far as that is.
  explicit QuantizedMatrix(const kernels::QuantizedPanels& panels);
  [[nodiscard]] const kernels::QuantizedPanels& panels() const noexcept { return *panels_; }

 private:
  std::shared_ptr<const kernels::QuantizedPanels> panels_;
};

/// As the plain `linear`, with the weight's values in x's dtype, which must be a float.
TENON_API Tensor linear(const Tensor& x, const QuantizedMatrix& weight, const LinearOptions& options = {},
                        Out out = {});

/// The rows of `table` that `indices` name, as `take` along axis 0 would give them.
[[nodiscard]] TENON_API Tensor embedding(const Tensor& indices, const QuantizedMatrix& table,
                                         DType dtype = DType::Float32);

}  // namespace tenon
