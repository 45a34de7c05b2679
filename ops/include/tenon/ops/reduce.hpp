#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include <tenon/tensor.hpp>

// Floats accumulate in float32 or wider, and are narrowed once. An axis that is out of range or repeated throws
// ShapeError.
namespace tenon {

/// Which axes to reduce: `1`, `{0, 2}`, or by default all. An empty `Axes` reduces none.
struct AxisChoice {
  AxisChoice() = default;
  AxisChoice(int axis) : listed(Axes{axis}) {}
  AxisChoice(std::initializer_list<std::int64_t> axes) : listed(axes) {}
  AxisChoice(const Axes& axes) : listed(axes) {}

  std::optional<Axes> listed;
};

/// A bool that takes no number, so that `sum(x, {0, 1})` does not compile as axis 0, kept. Write `{.axes = {0, 1}}`.
class Flag {
 public:
  constexpr Flag(std::same_as<bool> auto value) noexcept : value_(value) {}
  constexpr operator bool() const noexcept { return value_; }

 private:
  bool value_;
};

struct ReduceOptions {
  AxisChoice axes{};
  Flag keepDims = false;
};

struct VarianceOptions {
  AxisChoice axes{};
  Flag keepDims = false;
  double correction = 0;  ///< Taken from the count: 1 gives the sample variance.
};

struct ArgOptions {
  std::optional<int> axis{};  ///< If absent, the index counts through the whole tensor in row-major order.
  Flag keepDims = false;
};

/// Bool and signed integers give int64, and unsigned ones uint64. An empty sum is 0, and an empty product 1.
[[nodiscard]] TENON_API Tensor sum(const Tensor& x, const ReduceOptions& options = {});
[[nodiscard]] TENON_API Tensor prod(const Tensor& x, const ReduceOptions& options = {});

/// Integers give float32. With no elements, `logsumexp` is -infinity and the others are NaN.
[[nodiscard]] TENON_API Tensor mean(const Tensor& x, const ReduceOptions& options = {});
[[nodiscard]] TENON_API Tensor var(const Tensor& x, const VarianceOptions& options = {});
[[nodiscard]] TENON_API Tensor std(const Tensor& x, const VarianceOptions& options = {});
[[nodiscard]] TENON_API Tensor logsumexp(const Tensor& x, const ReduceOptions& options = {});

/// NaN wins, and so does the first of equals. Indices are int64. Throws ShapeError over an empty axis.
[[nodiscard]] TENON_API Tensor min(const Tensor& x, const ReduceOptions& options = {});
[[nodiscard]] TENON_API Tensor max(const Tensor& x, const ReduceOptions& options = {});
[[nodiscard]] TENON_API Tensor argmin(const Tensor& x, const ArgOptions& options = {});
[[nodiscard]] TENON_API Tensor argmax(const Tensor& x, const ArgOptions& options = {});

[[nodiscard]] TENON_API Tensor any(const Tensor& x, const ReduceOptions& options = {});
[[nodiscard]] TENON_API Tensor all(const Tensor& x, const ReduceOptions& options = {});

/// Running sums along an axis, in `sum`'s dtype.
[[nodiscard]] TENON_API Tensor cumulativeSum(const Tensor& x, int axis);

}  // namespace tenon
