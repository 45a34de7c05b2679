#include "graph/recording.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "core/dry_run.hpp"
#include "core/fail.hpp"
#include "core/scratch.hpp"
#include "core/storage.hpp"
#include "core/watch.hpp"

namespace tenon::graph {

void runStep(const Step& step, detail::SavedCall& call, std::span<const backend::Uses::Use> uses) {
  const Device device = step.out().device();
  const auto launch = [&] {
    backend::Context context(device, uses);
    return call.run(context);
  };
  backend::withLabel(step.label.get(), [&] {
    const bool ran = detail::isWatching() && !step.isDraw
                         ? detail::watchByTrace({step.op, step.dtype, backend::backendId(device), step.uses()}, launch)
                         : launch();
    if (!ran) fail<BackendError>(step.op, "the kernel declined a call that it took while recording");
  });
}

std::size_t Recording::addBuffer(Buffer::Role role, const Tensor& real) {
  // No process has these addresses, and they are apart from those of a dry run's workspace.
  constexpr std::int64_t kNowhere = std::int64_t{1} << 62;
  constexpr std::int64_t kAlignment = detail::ScratchScope::kAlignment;
  const std::int64_t bytes = bytesOfStorage(real);
  if (bytes > kNowhere / 2 - placeholderBytes_)
    fail<OutOfMemoryError>(toString(device), "out of memory: asked for {} bytes", bytes);
  const std::int64_t address =
      kNowhere + placeholderBytes_ + reinterpret_cast<std::int64_t>(real.impl().data()) % kAlignment;
  placeholderBytes_ += alignedBytes(bytes) + kAlignment;

  Tensor placeholder = storageLike(real);
  detail::Storage& storage = placeholder.impl().storage();
  storage.bind(reinterpret_cast<std::byte*>(address));  // NOLINT(performance-no-int-to-ptr)
  const bool isCaptured = role == Buffer::Role::Captured;
  if (isCaptured) storage.packedLayouts = real.impl().storage().packedLayouts;
  storage.bufferIndex = static_cast<std::uint32_t>(buffers_.size());
  buffers_.push_back({role, placeholder, isCaptured ? real.withLayout(placeholder.layout()) : Tensor()});
  return storage.bufferIndex;
}

IndexLists Recording::users() const {
  IndexLists result(buffers_.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const auto& use : steps[i].uses()) {
      IndexLists::List& list = result[indexOf(*use.tensor)];
      if (list.empty() || list.back() != i) list.push_back(i);
    }
  }
  return result;
}

bool Recording::dryRun(Step& step) const {
  const std::optional<std::int64_t> workspace = detail::dryRun(device, *step.call);
  step.workspaceBytes = workspace.value_or(0);
  return workspace.has_value();
}

void Recording::dropUnusedBuffers() {
  for (Buffer& buffer : buffers_) buffer.isUsed = false;
  for (const Step& step : steps) {
    for (const auto& use : step.uses()) bufferOf(*use.tensor).isUsed = true;
  }
  std::erase_if(buffers_, [](const Buffer& buffer) {
    return !buffer.isUsed && (buffer.role == Buffer::Role::Temporary || buffer.role == Buffer::Role::Captured);
  });
  buffers_.shrink_to_fit();
  for (std::uint32_t index = 0; const Buffer& buffer : buffers_)
    buffer.placeholder.impl().storage().bufferIndex = index++;
  finish();
}

void Recording::finish() {
  captured_.clear();
  for (const Buffer& buffer : buffers_) {
    if (buffer.role == Buffer::Role::Captured) captured_.push_back({&buffer.captured, buffer.isWritten});
  }
  for (const auto& use : captured_) {
    const auto overlaps = [&](const auto& other) { return &other != &use && mayOverlap(*use.tensor, *other.tensor); };
    capturedOverlap_ = capturedOverlap_ || (use.writes && std::ranges::any_of(captured_, overlaps));
  }
}

bool Recording::mayReplayOn(std::span<const Tensor> given) const {
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Tensor& input = given[i];
    const bool isWritten = bufferOf(inputs[i]).isWritten;
    const auto meetsCaptured = [&](const auto& use) {
      return (isWritten || use.writes) && mayOverlap(input, *use.tensor);
    };
    const auto meetsInput = [&](const Tensor& other) { return &other != &input && mayOverlap(input, other); };
    if (std::ranges::any_of(captured_, meetsCaptured)) return false;
    if (isWritten && (input.impl().storage().isReadOnly() || std::ranges::any_of(given, meetsInput))) return false;
  }
  const auto hasBeenFrozen = [](const auto& use) { return use.writes && use.tensor->impl().storage().isReadOnly(); };
  return !capturedOverlap_ && std::ranges::none_of(captured_, hasBeenFrozen);
}

bool fillsStorage(const Tensor& view) {
  if (view.size() != view.impl().capacity()) return false;
  return view.size() == 0 || backend::Loop<1>{view.shape(), {view.strides()}}.simplify().strides[0] == Strides{1};
}

bool isAligned(const Tensor& x) {
  const auto base = reinterpret_cast<std::int64_t>(x.impl().data());
  return x.device().isHost() || (base + x.layout().offset * itemSize(x.dtype())) % 32 == 0;
}

bool isCostlyToAlign(const Tensor& input) {
  if (input.size() == 0 || isAligned(input)) return false;
  const auto [first, last] = input.layout().span();
  return last - first >= 4 * input.size();
}

std::int64_t bytesOfStorage(const Tensor& view) { return view.impl().capacity() * itemSize(view.dtype()); }

std::int64_t alignedBytes(std::int64_t bytes) {
  return backend::ceilDiv(bytes, detail::ScratchScope::kAlignment) * detail::ScratchScope::kAlignment;
}

Tensor storageLike(const Tensor& view) { return Tensor({view.impl().capacity()}, view.dtype(), view.device()); }

}  // namespace tenon::graph
