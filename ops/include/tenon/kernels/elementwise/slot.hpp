#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include <tenon/cast.hpp>
#include <tenon/kernels/domain.hpp>

namespace tenon {
class Operand;
class Tensor;
namespace backend {
class Context;
}
}  // namespace tenon

namespace tenon::kernels {

inline constexpr std::size_t kMaxArity = 4;

/// An op's slot. A kernel registered for dtype `T` converts each operand, whatever its dtype, to `Compute<T>`, and
/// the result to the dtype of `out`. The inputs broadcast to `out`, and overlap it only by being the same view.
///
/// The first `Conditions` operands are bool. The last `Parameters` are scalars that keep the compute type's
/// precision. Neither takes part in promotion.
template <std::size_t Arity, Domain D, std::size_t Parameters = 0, std::size_t Conditions = 0>
struct Elementwise {
  using Signature = bool(backend::Context&, Tensor& out, std::span<const Operand> inputs);
  static constexpr std::size_t kArity = Arity;
  static constexpr Domain kDomain = D;
  static constexpr std::size_t kParameters = Parameters;
  static constexpr std::size_t kConditions = Conditions;
};

/// `Op::apply(operand(0), operand(1), ...)`, with a bool result as a Bool.
template <class Op, class F, std::size_t... I>
TENON_HOST_DEVICE auto applyTo(const F& operand, std::index_sequence<I...> /*indices*/) {
  const auto result = Op::apply(operand(I)...);
  if constexpr (std::is_same_v<decltype(result), const bool>) {
    return Bool{result};
  } else {
    return result;
  }
}

template <class Op, class F>
TENON_HOST_DEVICE auto applyTo(const F& operand) {
  return applyTo<Op>(operand, std::make_index_sequence<Op::kArity>());
}

/// What `Op` gives for operands of type `T`: a `T` or a Bool.
template <class Op, class T>
using ResultOf = decltype(applyTo<Op>(std::declval<T (&)(std::size_t)>()));

template <class Op>
inline constexpr bool kGivesBool =
    std::is_same_v<ResultOf<Op, std::conditional_t<Op::kDomain == Domain::Floats, float, int>>, Bool>;

}  // namespace tenon::kernels
