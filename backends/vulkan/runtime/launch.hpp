#pragma once

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <string_view>

#include <tenon/backend/label.hpp>
#include <tenon/backend/loop.hpp>

#include "runtime/queue.hpp"
#include "shaders.hpp"

namespace tenon::vulkan {

static_assert(shaders::kFloat16 == static_cast<int>(DType::Float16) && shaders::kFloat8E5M2 + 1 == kAllDTypes.size());

/// The dtypes that shaders work on in float32. Most ops on float64 are composed.
inline constexpr std::array kPacketDTypes{DType::Float16, DType::BFloat16, DType::Float32};

[[nodiscard]] inline const PhysicalDevice& limitsOf(const Context& context) { return queueOf(context).gpu().physical; }

/// Throws UnsupportedError, which names the op, if the device has no such arithmetic.
void requireArithmetic(const Context& context, std::string_view op, DType dtype);

[[nodiscard]] constexpr std::int64_t ceilPowerOfTwo(std::int64_t x) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(x)));
}

/// The size of a workgroup, for a shader that takes any.
[[nodiscard]] inline std::int64_t usualThreads(const Context& context) {
  return std::min<std::int64_t>(256, limitsOf(context).maxThreads);
}

struct Grid {
  std::int64_t groups;
  std::int64_t threads;
};

/// With a thread for each of `count` things.
[[nodiscard]] inline Grid gridOver(const Context& context, std::int64_t count) {
  return {ceilDiv(count, usualThreads(context)), usualThreads(context)};
}

/// The elements in 16 bytes, but no more than 8, if they divide these lengths and the addresses are aligned. Or else 1.
[[nodiscard]] inline std::int64_t packetWidth(DType dtype, std::initializer_list<std::int64_t> lengths,
                                              std::initializer_list<Address> addresses) {
  const std::int64_t width = std::min<std::int64_t>(8, 16 / itemSize(dtype));
  const bool fits =
      std::ranges::all_of(lengths, [&](std::int64_t length) { return length % width == 0; }) &&
      std::ranges::all_of(addresses, [&](Address at) { return at.value % (width * itemSize(dtype)) == 0; });
  return fits ? width : 1;
}

/// The loop has at most kMaxWalkRank axes.
[[nodiscard]] shaders::Walk walkOf(const backend::Loop<3>& loop);

/// Calls `f(walk, offsets)` for pieces of a loop that a shader can walk, in order.
template <class F>
void forEachWalk(const backend::Loop<3>& loop, const F& f) {
  const backend::Pieces<3> pieces(loop, std::int64_t{1} << 30, shaders::kMaxWalkRank);
  for (std::int64_t i = 0; i < pieces.count(); ++i) f(walkOf(pieces[i].loop), pieces[i].offsets);
}

/// `op` is a literal.
[[nodiscard]] inline shaders::FaultSite faultSite(const Context& context, std::string_view op) {
  return {queueOf(context).fault(),
          backend::lastingName(op.data())};  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

/// Queues a shader of shaders.hpp, with those constants. In a dry run it does nothing.
template <class S>
void launch(const Context& context, Grid grid, const S& constants, const typename S::Arguments& arguments,
            Arithmetic arithmetic = Arithmetic::Float32) {
  static_assert(sizeof arguments <= kMaxArgumentBytes);
  if (backend::isDryRun()) return;
  VulkanQueue& queue = queueOf(context);
  const auto values = std::bit_cast<std::array<std::uint32_t, std::size(S::kIds)>>(constants);
  queue.add(
      {queue.gpu().pipelines.get(S::kShader.at(static_cast<std::size_t>(arithmetic)), {grid.threads, S::kIds, values}),
       Uint(grid.groups).value, std::as_bytes(std::span(&arguments, 1))});
}

}  // namespace tenon::vulkan
