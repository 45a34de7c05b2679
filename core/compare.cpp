#include <cmath>

#include <tenon/compare.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/host_reader.hpp"
#include "core/recorder.hpp"

namespace tenon {
namespace {

template <class Predicate>
bool allPairs(const Tensor& a, const Tensor& b, const Predicate& holds) {
  detail::HostReader left(a);
  detail::HostReader right(b);
  for (std::int64_t remaining = a.size(); remaining > 0; --remaining) {
    if (!holds(left.next(), right.next())) return false;
  }
  return true;
}

}  // namespace

bool arrayEqual(const Tensor& a, const Tensor& b) {
  detail::refuseWhileRecording("arrayEqual");
  return a.shape() == b.shape() && allPairs(a, b, [](Scalar x, Scalar y) {
           // A double cannot tell all 64-bit integers apart, so they are compared as integers too.
           const DType kind = isFloat(x.dtype()) ? y.dtype() : x.dtype();
           return x.to<double>() == y.to<double>() && x.fits(kind) && y.fits(kind) &&
                  x.castTo(kind).to<std::uint64_t>() == y.castTo(kind).to<std::uint64_t>();
         });
}

bool allClose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  detail::refuseWhileRecording("allClose");
  if (!(options.relative >= 0 && options.absolute >= 0)) {
    fail<ValueError>("allClose", "the tolerances {} and {} must be 0 or more", options.relative, options.absolute);
  }
  const Shape shape = broadcastShapes("allClose", a.shape(), b.shape());
  return allPairs(a.expand(shape), b.expand(shape), [&](Scalar left, Scalar right) {
    const auto x = left.to<double>();
    const auto y = right.to<double>();
    if (!std::isfinite(x) || !std::isfinite(y)) return x == y || (options.equalNan && std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= options.absolute + options.relative * std::abs(y);
  });
}

}  // namespace tenon
