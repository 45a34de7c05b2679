#include <algorithm>
#include <cmath>
#include <span>

#include <tenon/creation.hpp>

#include "core/fail.hpp"

namespace tenon {
namespace {

/// The dtype that scalars give when the caller names none.
DType defaultDType(std::span<const Scalar> values) {
  const auto any = [&](auto test) { return std::ranges::any_of(values, [&](Scalar v) { return test(v); }); };
  if (values.empty() || any([](Scalar v) { return isFloat(v.dtype()); })) return DType::Float32;
  if (any([](Scalar v) { return !v.fits(DType::Int64); })) return DType::UInt64;
  return any([](Scalar v) { return isInteger(v.dtype()); }) ? DType::Int64 : DType::Bool;
}

Tensor make(const Shape& shape, const TensorOptions& options, DType otherwise = DType::Float32) {
  return Tensor(shape, options.dtype.value_or(otherwise), options.device, options.order);
}

/// Sets element `i` to `valueAt(i)`, through a buffer of bounded size.
template <class F>
Tensor tabulate(Tensor result, const F& valueAt) {
  using T = decltype(valueAt(std::int64_t{}));
  constexpr std::int64_t kChunk = std::int64_t{1} << 18;
  std::vector<T> buffer;
  for (std::int64_t first = 0, size = result.size(); first < size; first += kChunk) {
    const std::int64_t count = std::min(kChunk, size - first);
    buffer.resize(static_cast<std::size_t>(count));
    std::ranges::generate(buffer, [&, i = first]() mutable { return valueAt(i++); });
    result.copyCast(buffer.data(), kDTypeOf<T>, count, first);
  }
  return result;
}

}  // namespace

NestedList::NestedList(std::initializer_list<NestedList> items) {
  if (items.size() > 0) shape_ = items.begin()->shape_;
  for (const NestedList& item : items) {
    if (item.shape_ != shape_) fail<ShapeError>("tensor", "a list has items of shape {} and {}", shape_, item.shape_);
    values_.insert(values_.end(), item.values_.begin(), item.values_.end());
  }
  shape_.insert(0, std::ssize(items));
}

Tensor empty(const Shape& shape, const TensorOptions& options) { return make(shape, options); }
Tensor zeros(const Shape& shape, const TensorOptions& options) { return full(shape, 0.0, options); }
Tensor ones(const Shape& shape, const TensorOptions& options) { return full(shape, 1.0, options); }
Tensor zerosLike(const Tensor& x) { return zeros(x.shape(), {x.dtype(), x.device()}); }
Tensor onesLike(const Tensor& x) { return ones(x.shape(), {x.dtype(), x.device()}); }

Tensor full(const Shape& shape, Scalar value, const TensorOptions& options) {
  Tensor result = make(shape, options, defaultDType({&value, 1}));
  result.fill(value);
  return result;
}

Tensor arange(Scalar start, Scalar stop, Scalar step, const TensorOptions& options) {
  const DType kind = defaultDType(std::array{start, stop, step, Scalar(0)});
  const double steps = std::ceil((stop.to<double>() - start.to<double>()) / step.to<double>());
  if (!(steps < 0x1p62) || step.to<double>() == 0) {
    fail<ValueError>("arange", "from {} to {} by {} has no countable length", start, stop, step);
  }
  if (isFloat(kind)) {
    return tabulate(make({cast<std::int64_t>(std::max(steps, 0.0))}, options),
                    [&](std::int64_t i) { return start.to<double>() + static_cast<double>(i) * step.to<double>(); });
  }
  __extension__ using Wide = __int128;
  const auto wide = [](Scalar v) { return v.fits(DType::Int64) ? Wide{v.to<std::int64_t>()} : v.to<std::uint64_t>(); };
  const Wide first = wide(start);
  const Wide stride = wide(step);
  const Wide count = std::max<Wide>((wide(stop) - first + stride - (stride > 0 ? 1 : -1)) / stride, 0);
  const Tensor result = make({static_cast<std::int64_t>(count)}, options, kind);
  if (kind == DType::UInt64) {
    return tabulate(result, [&](std::int64_t i) { return static_cast<std::uint64_t>(first + i * stride); });
  }
  return tabulate(result, [&](std::int64_t i) { return static_cast<std::int64_t>(first + i * stride); });
}

Tensor arange(Scalar stop, const TensorOptions& options) { return arange(0, stop, 1, options); }

Tensor linspace(double start, double stop, std::int64_t count, const TensorOptions& options) {
  const Tensor result = make({count}, options);
  const double step = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  return tabulate(
      result, [&](std::int64_t i) { return i > 0 && i == count - 1 ? stop : start + static_cast<double>(i) * step; });
}

Tensor eye(std::int64_t rows, std::int64_t columns, const TensorOptions& options) {
  Tensor result = zeros({rows, columns}, options);
  result.withLayout({{std::min(rows, columns)}, {result.strides()[0] + result.strides()[1]}}).fill(1);
  return result;
}

Tensor eye(std::int64_t size, const TensorOptions& options) { return eye(size, size, options); }

Tensor tensor(const NestedList& values, const TensorOptions& options) {
  const Tensor result = make(values.shape(), options, defaultDType(values.values()));
  return visit(result.dtype(), [&]<class T>(T) {
    return tabulate(result, [&](std::int64_t i) { return values.values()[static_cast<std::size_t>(i)].to<T>(); });
  });
}

}  // namespace tenon
