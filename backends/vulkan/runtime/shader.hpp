#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include <tenon/backend/tensor_impl.hpp>
#include <tenon/kernels/optional_data.hpp>

// The types of a shader's constants and arguments. shaders/compile.py declares each shader's own with these.
namespace tenon::vulkan {

/// The type in which a variant of a shader computes.
enum class Arithmetic { Float32, Float64, Int64 };

[[nodiscard]] constexpr Arithmetic arithmeticOf(DType dtype) {
  return dtype == DType::Float64 ? Arithmetic::Float64 : isFloat(dtype) ? Arithmetic::Float32 : Arithmetic::Int64;
}

using Code = std::span<const std::uint32_t>;

/// SPIR-V for each Arithmetic. That of a variant that does not exist is empty.
using Shader = std::array<Code, 3>;

/// Shaders count in 32 bits, and divide numbers of 31.
inline constexpr std::int64_t kMaxCount = INT32_MAX;

[[noreturn]] void throwTooLarge(std::int64_t count);

/// Throws UnsupportedError for a number that is out of that range.
template <class T>
struct Word {
  Word() = default;
  template <class From>
    requires std::integral<From> || std::is_enum_v<From>
  Word(From from) : value(static_cast<T>(from)) {
    const auto wide = static_cast<std::int64_t>(from);
    if (wide < -kMaxCount || wide > kMaxCount) throwTooLarge(wide);
  }

  T value = 0;
};

using Uint = Word<std::uint32_t>;
using Int = Word<std::int32_t>;

struct Float {
  Float(double from = 0) : value(static_cast<float>(from)) {}

  float value;
};

/// A device address, which is 0 for an absent tensor, or any other 64 bits.
struct Address {
  Address() = default;
  Address(std::uint64_t from) : value(from) {}
  Address(const void* pointer) : value(reinterpret_cast<std::uintptr_t>(pointer)) {}
  Address(const Tensor& tensor) : Address(backend::data(tensor)) {}
  Address(const std::optional<Tensor>& tensor) : Address(kernels::dataOrNull(tensor)) {}

  std::uint64_t value = 0;
};

/// See `peel` in common.glsl.
struct Divisor {
  Divisor(std::int64_t from = 1) : value(Uint(from).value), shift(std::bit_width(value - 1)) {
    multiplier = static_cast<std::uint32_t>((((std::uint64_t{1} << shift) - value) << 32) / value + 1);
  }

  std::uint32_t value;
  std::uint32_t multiplier;
  std::uint32_t shift;
};

}  // namespace tenon::vulkan
