#include "ops/exact_reduce.hpp"

#include <tenon/kernels/exact/sums.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/reduce.hpp>

namespace tenon {

Tensor reduceExactly(kernels::Sum op, const Tensor& rows, double /*divisor*/) {
  using kernels::exact::BlockSums;
  Tensor sums({rows.size(0), backend::ceilDiv(rows.size(1), BlockSums::kLength)}, rows.dtype(), rows.device());
  backend::dispatch<BlockSums>(rows.dtype(), sums, rows);
  return sums.size(1) == 1 ? sums : reduceExactly(op, sums);
}

Tensor reduceExactly(kernels::Mean /*op*/, const Tensor& rows, double divisor) {
  return reduceExactly(kernels::Sum{}, rows) / divisor;
}

Tensor reduceExactly(kernels::Var /*op*/, const Tensor& rows, double divisor) {
  const Tensor deviations = rows - reduceExactly(kernels::Mean{}, rows, static_cast<double>(rows.size(1)));
  return reduceExactly(kernels::Mean{}, deviations * deviations, divisor);
}

Tensor reduceExactly(kernels::Std /*op*/, const Tensor& rows, double divisor) {
  return sqrt(reduceExactly(kernels::Var{}, rows, divisor));
}

Tensor reduceExactly(kernels::LogSumExp /*op*/, const Tensor& rows, double /*divisor*/) {
  const Tensor greatest = max(rows, {1, true});
  return where(isinf(greatest), greatest, greatest + log(reduceExactly(kernels::Sum{}, exp(rows - greatest))));
}

Tensor reduceExactly(kernels::Prod /*op*/, const Tensor& rows, double /*divisor*/) {
  const Tensor products = rows.clone();
  for (std::int64_t count = rows.size(1); count > 1; count -= count / 2)
    products.slice(1, {.stop = count / 2}) *= products.slice(1, {count - count / 2, count});
  return products.slice(1, {.stop = 1}).contiguous();
}

Tensor withOneZero(Tensor extremes) {
  if (isExact() && isFloat(extremes.dtype())) extremes += 0;
  return extremes;
}

}  // namespace tenon
