// Ordinary host memory is out of a shader's reach. So it passes through two buffers in turn, in the narrower of the two
// dtypes: the host works on one while the device works on the other. Unified memory needs neither.

#include <tenon/error.hpp>

#include "copy_cast/copy_cast.hpp"

namespace tenon::vulkan {
namespace {

constexpr std::int64_t kMinStagingBytes = 64 << 10;
constexpr std::int64_t kMaxStagingBytes = 8 << 20;

struct StagedPart {
  std::byte* onHost;
  std::byte* onDevice;
};

/// Room for a copy in the first buffer, which is swapped for the other when it is full.
StagedPart takeRoom(VulkanQueue& queue, const Copy& copy) {
  const std::int64_t bytes = ceilDiv(copy.stagedBytes(), 64) * 64;
  auto& [buffer, other] = queue.staging();
  const auto size = [&first = buffer] { return first.memory ? static_cast<std::int64_t>(first.memory->size()) : 0; };
  if (buffer.used + bytes > size()) {
    queue.flush();
    queue.timeline().await(other.submission);
    std::swap(buffer, other);
    buffer.used = 0;
    if (bytes > size()) {
      buffer.memory = std::make_unique<Buffer>(queue.gpu().memory, Buffer::Use::Host,
                                               std::max(ceilPowerOfTwo(bytes), kMinStagingBytes));
    }
  }
  const std::int64_t offset = std::exchange(buffer.used, buffer.used + bytes);
  return {buffer.memory->onHost() + offset, buffer.memory->onDevice() + offset};
}

/// Queues the device's half of a staged copy.
void cross(const Context& context, const Copy& half) {
  copyCast(context, half);
  queueOf(context).staging()[0].submission = queueOf(context).lastSubmission();
}

backend::Pieces<2> partsOf(const Copy& copy) { return {copy.loop, kMaxStagingBytes / itemSize(copy.narrowerType())}; }

/// The host's address of device memory, or null.
std::byte* mapped(VulkanQueue& queue, const std::byte* address) {
  // A graph would use the host's memory again, long after it has been given to something else.
  if (queue.isCapturing()) throw UnsupportedError("vulkan: a copy to or from pageable memory cannot be captured");
  return queue.gpu().memory.otherAddressOf(MemoryKind::Device, address);
}

}  // namespace

void stageUpload(const Context& context, const Copy& copy) {
  VulkanQueue& queue = queueOf(context);
  // Writing in place has to wait for the queued work, which a small copy is not worth.
  if (std::byte* const to = mapped(queue, copy.to);
      to != nullptr && (copy.stagedBytes() > kMinStagingBytes || queue.isIdle())) {
    queue.synchronize();
    return backend::copyOnHost({to, copy.from, copy.toType, copy.fromType, copy.loop});
  }
  const backend::Pieces<2> parts = partsOf(copy);
  for (std::int64_t i = 0; i < parts.count(); ++i) {
    const Copy part = copy.part(parts[i]);
    const StagedPart room = takeRoom(queue, part);
    backend::copyOnHost(part.intoBuffer(room.onHost, part.narrowerType()));
    cross(context, part.outOfBuffer(room.onDevice, part.narrowerType()));
  }
}

void stageDownload(const Context& context, const Copy& copy) {
  VulkanQueue& queue = queueOf(context);
  if (const std::byte* const from = mapped(queue, copy.from)) {
    queue.synchronize();
    return backend::copyOnHost({copy.to, from, copy.toType, copy.fromType, copy.loop});
  }
  const backend::Pieces<2> parts = partsOf(copy);
  const auto fetch = [&](std::int64_t index) {
    const Copy part = copy.part(parts[index]);
    const StagedPart room = takeRoom(queue, part);
    cross(context, part.intoBuffer(room.onDevice, part.narrowerType()));
    return std::pair(part.outOfBuffer(room.onHost, part.narrowerType()), queue.flush());
  };
  auto crossing = fetch(0);
  for (std::int64_t i = 1; i <= parts.count(); ++i) {
    const auto [rest, submission] = crossing;
    if (i < parts.count()) crossing = fetch(i);
    queue.timeline().await(submission);
    backend::copyOnHost(rest);
  }
}

}  // namespace tenon::vulkan
