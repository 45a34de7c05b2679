#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include <tenon/tensor.hpp>

namespace tenon {

struct TensorOptions {
  /// If absent: that of host data; bool, int64 or float32 by the kind of the scalars given; or else float32.
  std::optional<DType> dtype{};
  Device device{};
  Order order = Order::RowMajor;
};

/// A number, or a list of equally shaped lists: `{{1, 2}, {3, 4}}`.
class TENON_API NestedList {
 public:
  template <Element T>
  NestedList(T value) : values_{value} {}
  /// Throws ShapeError if the items differ in shape.
  NestedList(std::initializer_list<NestedList> items);

  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] const std::vector<Scalar>& values() const noexcept { return values_; }

 private:
  Shape shape_;
  std::vector<Scalar> values_;
};

[[nodiscard]] TENON_API Tensor empty(const Shape& shape, const TensorOptions& options = {});
[[nodiscard]] TENON_API Tensor zeros(const Shape& shape, const TensorOptions& options = {});
[[nodiscard]] TENON_API Tensor ones(const Shape& shape, const TensorOptions& options = {});
[[nodiscard]] TENON_API Tensor full(const Shape& shape, Scalar value, const TensorOptions& options = {});

/// Row-major, with the shape, the dtype and the device of `x`.
[[nodiscard]] TENON_API Tensor zerosLike(const Tensor& x);
[[nodiscard]] TENON_API Tensor onesLike(const Tensor& x);

/// `start`, `start + step`, ... up to but without `stop`. Exact for integers; floats are worked out in float64.
[[nodiscard]] TENON_API Tensor arange(Scalar start, Scalar stop, Scalar step = 1, const TensorOptions& options = {});
[[nodiscard]] TENON_API Tensor arange(Scalar stop, const TensorOptions& options = {});

/// `count` evenly spaced values, with both ends.
[[nodiscard]] TENON_API Tensor linspace(double start, double stop, std::int64_t count,
                                        const TensorOptions& options = {});

/// Ones on the main diagonal.
[[nodiscard]] TENON_API Tensor eye(std::int64_t rows, std::int64_t columns, const TensorOptions& options = {});
[[nodiscard]] TENON_API Tensor eye(std::int64_t size, const TensorOptions& options = {});

/// From literals: `tensor({{1.5, 2}, {3, 4}})`.
[[nodiscard]] TENON_API Tensor tensor(const NestedList& values, const TensorOptions& options = {});

/// A copy of host data, read in row-major order.
template <HostRange R>
[[nodiscard]] Tensor tensor(const R& values, const Shape& shape, const TensorOptions& options = {}) {
  Tensor result(shape, options.dtype.value_or(kDTypeOf<std::ranges::range_value_t<R>>), options.device, options.order);
  result.copyCast(values);
  return result;
}

/// A copy of host data, along one axis.
template <HostRange R>
[[nodiscard]] Tensor tensor(const R& values, const TensorOptions& options = {}) {
  return tensor(values, Shape{static_cast<std::int64_t>(std::ranges::size(values))}, options);
}

}  // namespace tenon
