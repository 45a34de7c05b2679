#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tenon/backend/loop.hpp>
#include <tenon/dtype.hpp>
#include <tenon/export.hpp>

namespace tenon::backend {

/// Calls `f(T{})` with the unsigned integer that is as wide as `dtype`, for code that only moves elements.
template <class F>
constexpr decltype(auto) visitBits(DType dtype, F&& f) {
  switch (itemSize(dtype)) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    default: return f(std::uint64_t{});
  }
}

/// One `copyCast`, as a backend gets it: not empty, free of overlap, and with a simplified loop whose
/// destination strides are positive. A host pointer may have any alignment.
struct Copy {
  static constexpr std::size_t kTo = 0;
  static constexpr std::size_t kFrom = 1;

  std::byte* to;
  const std::byte* from;
  DType toType;
  DType fromType;
  Loop<2> loop;
  /// The host side is this backend's pinned memory, and the copy may still be under way on return.
  bool pinned = false;
  /// This is one part of a copy whose result is too large for the host's caches.
  bool bypassesCache = false;

  /// Whether both sides are one run of adjacent elements.
  [[nodiscard]] bool isDense() const {
    return loop.rank() == 1 && loop.strides[kTo][0] == 1 && loop.strides[kFrom][0] == 1;
  }

  /// Whether the cast leaves every bit as it is.
  [[nodiscard]] bool keepsBits() const {
    if (isInteger(toType) && isInteger(fromType)) return itemSize(toType) == itemSize(fromType);
    return toType == fromType && toType != DType::Bool;
  }

  /// For a copy that transposes: the outer axis along which the source is dense. Otherwise -1.
  [[nodiscard]] int transposedAxis() const {
    if (loop.strides[kTo][-1] != 1 || std::abs(loop.strides[kFrom][-1]) <= 1) return -1;
    for (int axis = loop.rank() - 2; axis >= 0; --axis) {
      if (loop.strides[kFrom][axis] == 1) return axis;
    }
    return -1;
  }

  [[nodiscard]] Copy part(const Pieces<2>::Piece& piece) const {
    return {to + piece.offsets[kTo] * itemSize(toType),
            from + piece.offsets[kFrom] * itemSize(fromType),
            toType,
            fromType,
            piece.loop,
            pinned};
  }

  /// The two halves of this copy, when it goes by way of a dense buffer of `type`.
  [[nodiscard]] Copy intoBuffer(std::byte* buffer, DType type) const {
    return {buffer, from, type, fromType, withDense(kTo)};
  }
  [[nodiscard]] Copy outOfBuffer(const std::byte* buffer, DType type) const {
    return {to, buffer, toType, type, withDense(kFrom)};
  }

  /// The type for such a buffer that takes fewer bytes.
  [[nodiscard]] DType narrowerType() const { return itemSize(toType) < itemSize(fromType) ? toType : fromType; }
  [[nodiscard]] std::int64_t stagedBytes() const { return loop.size() * itemSize(narrowerType()); }

  /// Whether it reads a single value, and so is a fill.
  [[nodiscard]] bool isOneValue() const {
    return std::ranges::all_of(loop.strides[kFrom], [](std::int64_t stride) { return stride == 0; });
  }

 private:
  [[nodiscard]] Loop<2> withDense(std::size_t side) const {
    Loop<2> result = loop;
    result.strides[side] = Layout::dense(loop.shape).strides;
    return result.merge();
  }
};

/// A copy within host memory.
struct HostCopy {
  static constexpr std::string_view name = "hostCopy";
  using Signature = void(const Copy&);
};

/// Runs a copy within host memory as the `cpu` backend would, for a backend that stages its transfers.
TENON_API void copyOnHost(const Copy& copy);

}  // namespace tenon::backend
