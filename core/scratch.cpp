#include "core/scratch.hpp"

#include <algorithm>
#include <utility>

#include <tenon/backend/loop.hpp>

#include "core/device_state.hpp"

namespace tenon::detail {
namespace {

thread_local ScratchScope* innermost = nullptr;

}  // namespace

ScratchScope::ScratchScope(Device device, std::span<std::byte> memory) noexcept
    : allocator_(detail::stateOf(device).memory), memory_(memory), outer_(std::exchange(innermost, this)) {}

ScratchScope::~ScratchScope() { innermost = outer_; }

bool ScratchScope::isOpen() noexcept { return innermost != nullptr; }

std::byte* ScratchScope::take(const Allocator& allocator, std::int64_t bytes) noexcept {
  ScratchScope* const scope = innermost;
  if (scope == nullptr || &scope->allocator_ != &allocator) return nullptr;
  const std::int64_t start = scope->wanted_;
  if (bytes > INT64_MAX / 2 - start) return nullptr;
  scope->wanted_ += backend::ceilDiv(std::max<std::int64_t>(bytes, 1), kAlignment) * kAlignment;
  return scope->wanted_ <= std::ssize(scope->memory_) ? scope->memory_.data() + start : nullptr;
}

ScratchPause::ScratchPause() noexcept : paused_(std::exchange(innermost, nullptr)) {}
ScratchPause::~ScratchPause() { innermost = paused_; }

}  // namespace tenon::detail
