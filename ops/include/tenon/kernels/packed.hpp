#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <tenon/kernels/conv.hpp>
#include <tenon/kernels/matmul.hpp>
#include <tenon/ops/conv.hpp>

// Weights in the order that a backend's products read them in. Such *panels* are a row-major [count, depth, width]:
// output `j` has its weights in column `j % width` of panel `j / width`, and the columns past the last output are 0. A
// convolution's depth runs over its taps, and within each over the channels.
namespace tenon::kernels {

struct PanelFormat {
  std::int64_t width;
  DType dtype;  ///< The weights' own, or a narrower one to which the run's math mode would round them anyway.
};

/// Optional: the form of the backend's panels. One that has it takes every call of the two slots below.
struct DescribePanels {
  static constexpr std::string_view name = "describePanels";
  using Signature = PanelFormat(DType weights);
};

/// Linear for a batch of 1, with panels for `b`. `a` has any strides.
struct PackedLinear {
  static constexpr std::string_view name = "packedLinear";
  using Signature = Linear::Signature;
};

/// Conv for one group, with panels for `weight`. `out` is channels-last, whichever order `x` has.
struct PackedConv {
  static constexpr std::string_view name = "packedConv";
  using Signature = Conv::Signature;
};

/// The weight of a linear layer or a convolution, which exists as panels alone. It serves inputs of any shape.
class TENON_API PackedWeight {
 public:
  /// Room for a weight of [outputs, inputs, kernel...]. There is none if the backend has no panels of that dtype, or if
  /// they would be mostly padding.
  [[nodiscard]] static std::optional<PackedWeight> make(const Shape& shape, DType dtype, Device device);

  /// Over the panels of a weight of that shape and dtype.
  PackedWeight(Tensor panels, const Shape& shape, DType dtype)
      : panels_(std::move(panels)), shape_(shape), dtype_(dtype) {}

  /// Fills in the weights from that output and that input on, as far as `part` goes.
  void copyCast(const Tensor& part, std::int64_t firstOutput = 0, std::int64_t firstInput = 0);

  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  [[nodiscard]] const Tensor& panels() const noexcept { return panels_; }

  /// A copy, as a plain tensor.
  [[nodiscard]] Tensor unpacked() const;

 private:
  /// A view of one panel as [outputs, inputs, kernel...].
  [[nodiscard]] Tensor panel(std::int64_t index) const;

  Tensor panels_;
  Shape shape_;
  DType dtype_;
};

/// As the ops of these names. A convolution's result is channels-last.
[[nodiscard]] TENON_API Tensor linear(const Tensor& x, const PackedWeight& weight,
                                      const std::optional<Tensor>& bias = {});
[[nodiscard]] TENON_API Tensor conv(const Tensor& x, const PackedWeight& weight, const ConvOptions& options);

}  // namespace tenon::kernels
