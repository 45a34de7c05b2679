#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <tenon/dtype.hpp>

namespace tenon::cpu {

/// Routines over adjacent elements of any alignment, in the best instructions that the machine has.
struct Converters {
  using Routine = void (*)(std::byte* to, const std::byte* from, std::int64_t count);

  std::array<std::array<Routine, kAllDTypes.size()>, kAllDTypes.size()> casts;
  /// Copies bytes without bringing the destination into the cache.
  Routine stream;
  /// Makes what this thread has streamed visible to the others.
  void (*finishStreaming)();

  /// Between equal dtypes it copies the bits, even of a bool.
  void cast(std::byte* to, DType toType, const std::byte* from, DType fromType, std::int64_t count) const {
    casts[static_cast<std::size_t>(toType)][static_cast<std::size_t>(fromType)](to, from, count);
  }
};

/// Filled while the library loads.
[[nodiscard]] inline Converters& converters() {
  static constinit Converters instance{};
  return instance;
}

}  // namespace tenon::cpu
