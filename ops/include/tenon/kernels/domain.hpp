#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include <tenon/dtype.hpp>
#include <tenon/registry/registry.hpp>

/// The kernel slots, and the scalar definitions that every backend's kernels share.
namespace tenon::kernels {

/// The dtypes that an op works in. None works in float8.
enum class Domain {
  All,       ///< Bool, integers and floats.
  Numbers,   ///< Integers and floats.
  Floats,    ///< Other operands become float32.
  Integers,  ///< Signed and unsigned.
  Bits,      ///< Bool and integers.
  Truth,     ///< Bool, which every operand becomes.
};

[[nodiscard]] constexpr bool isFloat8(DType dtype) {
  return dtype == DType::Float8E4M3FN || dtype == DType::Float8E5M2;
}

[[nodiscard]] constexpr bool contains(Domain domain, DType dtype) {
  if (isFloat8(dtype)) return false;
  switch (domain) {
    case Domain::All: return true;
    case Domain::Numbers: return dtype != DType::Bool;
    case Domain::Floats: return isFloat(dtype);
    case Domain::Integers: return isInteger(dtype);
    case Domain::Bits: return !isFloat(dtype);
    case Domain::Truth: break;
  }
  return dtype == DType::Bool;
}

[[nodiscard]] inline std::vector<DType> dtypesOf(Domain domain) {
  std::vector<DType> dtypes;
  for (const DType dtype : kAllDTypes) {
    if (contains(domain, dtype)) dtypes.push_back(dtype);
  }
  return dtypes;
}

/// The type in which sums of `T` are kept.
template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, double> || std::is_same_v<T, std::uint64_t>, T,
                                       std::conditional_t<isFloat(kDTypeOf<T>), float, std::int64_t>>;

/// The type in which element-wise ops on `T` are worked out. It holds every value of `T`.
template <class T>
using Compute = std::conditional_t<!isFloat(kDTypeOf<T>) && (sizeof(T) < 4 || std::is_same_v<T, std::int32_t>),
                                   std::int32_t, Accumulator<T>>;

template <class... Ts>
struct TypeList {
  /// Calls `f(T{})` for each type.
  template <class F>
  static void forEach(const F& f) {
    (f(Ts{}), ...);
  }

  template <class... Us>
  constexpr TypeList<Ts..., Us...> operator+(TypeList<Us...> /*others*/) const {
    return {};
  }
};

/// Calls `f(T{})` with the type that stores each dtype of the domain.
template <Domain D, class F>
void forEachType(const F& f) {
  using Stored = TypeList<Bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                          std::uint32_t, std::uint64_t, Float16, BFloat16, float, double>;
  Stored::forEach([&]<class T>(T element) {
    if constexpr (contains(D, kDTypeOf<T>)) f(element);
  });
}

/// Registers `choose.operator()<T>()` for each type of the domain:
///
///     registerEach<Matmul, Domain::Numbers>("cpu", []<class T>() { return matmul<T>; });
template <registry::Slot Op, Domain D, class Choose>
void registerEach(const char* backend, const Choose& choose) {
  forEachType<D>([&]<class T>(T) { registry::registerOne<Op>(backend, kDTypeOf<T>, choose.template operator()<T>()); });
}

/// Registers `choose.operator()<Op, T>()` for each op of a TypeList, and each type of that op's domain.
template <class Ops, class Choose>
void registerEach(const char* backend, const Choose& choose) {
  Ops::forEach([&]<class Op>(Op) {
    registerEach<Op, Op::kDomain>(backend, [&]<class T>() { return choose.template operator()<Op, T>(); });
  });
}

}  // namespace tenon::kernels
