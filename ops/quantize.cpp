#include <algorithm>

#include <tenon/kernels/integer.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/quantize.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/axis_order.hpp"
#include "ops/promotion.hpp"
#include "ops/spatial.hpp"

namespace tenon {
namespace {

Tensor spreadFor(std::string_view op, const Shape& shape, const Tensor& given, int axis, std::int64_t blockSize) {
  if (blockSize < 0) fail<ValueError>(op, "the block size is {}", blockSize);
  const Tensor values = asDType(given, wideDType(given.dtype()));
  if (values.size() == 1) return values.reshape({});
  axis = checkedAxis(op, axis, shape.size());
  Shape wanted = blockSize > 0 ? shape : Shape{shape[axis]};
  blockSize = std::min(blockSize, std::max<std::int64_t>(shape[axis], 1));
  if (blockSize > 0) wanted[axis] = backend::ceilDiv(shape[axis], blockSize);
  if (values.shape() != wanted)
    fail<ShapeError>(op, "a scale or a zero point is {}; for {} it must be {}", values.shape(), shape, wanted);
  if (blockSize == 0) {
    Shape along = Shape::filled(shape.size() - axis, 1);
    along[0] = shape[axis];
    return values.reshape(along);
  }
  const auto [outer, inner] = std::pair(Shape(shape.begin(), shape.begin() + axis).product(),
                                        Shape(shape.begin() + axis + 1, shape.end()).product());
  const Tensor repeated =
      values.reshape({outer, wanted[axis], 1, inner}).expand({outer, wanted[axis], blockSize, inner});
  wanted[axis] *= blockSize;
  return repeated.reshape(wanted).slice(axis, {.stop = shape[axis]});
}

/// The scale and the zero point of one call.
struct Parameters {
  Parameters(std::string_view op, const Tensor& x, const Tensor& givenScale, const QuantizeOptions& options) {
    requireSameDevice(op, x, givenScale);
    if (!contains(kernels::Domain::Floats, givenScale.dtype()))
      fail<DTypeError>(op, "the scale is {}, not a float of 16 bits or more", givenScale.dtype());
    scale = spreadFor(op, x.shape(), givenScale, options.axis, options.blockSize);
    if (!options.zeroPoint) return;
    requireSameDevice(op, x, *options.zeroPoint);
    zeroPoint = spreadFor(op, x.shape(), *options.zeroPoint, options.axis, options.blockSize);
  }

  Tensor scale;
  std::optional<Tensor> zeroPoint;
};

/// An image that is channels-last stays so.
Tensor castInOrder(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype || !isChannelsLast(x)) return asDType(x, dtype);
  Tensor image = makeChannelsLast(x.shape(), dtype, x.device());
  image.copyCast(x);
  return image;
}

bool isCodeDType(DType dtype) { return isInteger(dtype) || kernels::isFloat8(dtype); }

}  // namespace

Tensor kernels::spreadOver(const Shape& shape, const Tensor& values, int axis, std::int64_t blockSize) {
  return spreadFor("quantize", shape, values, axis, blockSize);
}

Tensor quantize(const Tensor& x, const Tensor& scale, const QuantizeOptions& options) {
  constexpr std::string_view kOp = "quantize";
  const DType dtype = options.dtype.value_or(options.zeroPoint ? options.zeroPoint->dtype() : DType::Int8);
  requireValid(kOp, dtype);
  if (!isCodeDType(dtype)) fail<DTypeError>(kOp, "codes are integers or float8, not {}", dtype);
  const Parameters parameters(kOp, x, scale, options);
  const Tensor ratios = castInOrder(x, wideDType(x.dtype())) / parameters.scale;
  const Tensor steps = isInteger(dtype) ? round(ratios) : ratios;
  return castInOrder(parameters.zeroPoint ? steps + *parameters.zeroPoint : steps, dtype);
}

Tensor dequantize(const Tensor& codes, const Tensor& scale, const QuantizeOptions& options) {
  constexpr std::string_view kOp = "dequantize";
  if (!isCodeDType(codes.dtype())) fail<DTypeError>(kOp, "codes are integers or float8, not {}", codes.dtype());
  const Parameters parameters(kOp, codes, scale, options);
  const DType dtype = options.dtype.value_or(scale.dtype());
  requireValid(kOp, dtype);
  if (!isFloat(dtype)) fail<DTypeError>(kOp, "values are floats, not {}", dtype);
  const Tensor steps = castInOrder(codes, parameters.scale.dtype());
  return castInOrder((parameters.zeroPoint ? steps - *parameters.zeroPoint : steps) * parameters.scale, dtype);
}

}  // namespace tenon
