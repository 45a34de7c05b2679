#include "ops/promotion.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace tenon {

DType promote(std::string_view op, DType a, DType b) {
  if (a == b || b == DType::Bool) return a;
  if (a == DType::Bool) return b;
  if (kernels::isFloat8(a) || kernels::isFloat8(b))
    fail<DTypeError>(op, "{} and {} have no common dtype; cast one with to()", a, b);
  if (isFloat(a) != isFloat(b)) return isFloat(a) ? a : b;
  if (isFloat(a) && itemSize(a) == itemSize(b)) return DType::Float32;
  if (isFloat(a) || isSignedInteger(a) == isSignedInteger(b)) return itemSize(a) > itemSize(b) ? a : b;

  const auto [withSign, withoutSign] = std::minmax(a, b);
  for (const DType wider : {DType::Int16, DType::Int32, DType::Int64}) {
    if (wider >= withSign && itemSize(wider) > itemSize(withoutSign)) return wider;
  }
  fail<DTypeError>(op, "{} and {} have no common dtype; cast one with to()", a, b);
}

DType workingDType(std::string_view op, kernels::Domain domain, DType dtype) {
  if (contains(domain, dtype)) return dtype;
  if (kernels::isFloat8(dtype)) fail<DTypeError>(op, "{} only stores and casts; widen it with to()", dtype);
  if (domain == kernels::Domain::Floats) return DType::Float32;
  if (domain == kernels::Domain::Truth) return DType::Bool;
  fail<DTypeError>(op, "it has no meaning for {}", dtype);
}

}  // namespace tenon
