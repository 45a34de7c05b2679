// Pageable memory is out of a kernel's reach, and one thread copies far slower than the bus. So threads pass it
// through mapped buffers, in the narrower of the two dtypes, and Thrust carries each buffer across.

#include <algorithm>
#include <atomic>
#include <optional>

#include <tenon/backend/parallel.hpp>
#include <tenon/error.hpp>

#include "copy_cast/copy_cast.hpp"
#include "copy_cast/lanes.hpp"
#include "runtime/queue.hpp"

namespace tenon::cuda {
namespace {

/// A queue's buffer for small copies, which run on its own stream and record no event each.
class Ring {
 public:
  static constexpr std::int64_t kHalfBytes = std::int64_t{64} << 10;

  [[nodiscard]] std::byte* take(cudaStream_t stream, std::int64_t bytes) {
    if (used_ + bytes > kHalfBytes) {
      halves_[0].markBusy(stream);
      static_cast<void>(halves_[1].await());
      std::swap(halves_[0], halves_[1]);
      used_ = 0;
    }
    return halves_[0].memory.get() + std::exchange(used_, used_ + ceilDiv(bytes, 64) * 64);
  }

 private:
  std::array<StagingBuffer, 2> halves_{StagingBuffer(kHalfBytes), StagingBuffer(kHalfBytes)};
  std::int64_t used_ = 0;
};

/// Cuts a copy into parts that fit a buffer. Each thread calls `work(lane, next)`, where `next()` gives it a part
/// until none is left. The lanes start after the queue's work so far.
template <class Work>
void shareOut(CudaQueue& queue, const Copy& copy, const Work& work) {
  const std::int64_t threads = std::min(threadCount(), Lane::kMaxCount);

  const std::int64_t bytes = std::min(ceilDiv(copy.stagedBytes(), threads << 17) << 17, Lane::kBufferBytes);
  const backend::Pieces<2> pieces(copy.loop, bytes / itemSize(copy.narrowerType()));
  std::atomic<std::int64_t> taken = 0;
  const auto next = [&]() -> std::optional<Copy> {
    const std::int64_t index = taken++;
    if (index >= pieces.count()) return std::nullopt;
    return copy.part(pieces[index]);
  };

  const OwnedEvent start = makeEvent();
  check(cudaEventRecord(start.get(), queue.stream()));
  backend::parallelFor(std::min(threads, pieces.count()), 1, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
    const DeviceScope scope(queue.device());
    const Lane::Lease lane = Lane::take(queue.device());
    check(cudaStreamWaitEvent(lane->stream.get(), start.get()));
    work(*lane, next);
  });
}

/// A graph would read the buffer again, long after it has been given to another copy.
void refuseCapture(const CudaQueue& queue) {
  if (queue.isCapturing()) throw UnsupportedError("cuda: a copy to or from pageable memory cannot be captured");
}

void send(cudaStream_t stream, const Copy& copy, std::byte* buffer) {
  backend::copyOnHost(copy.intoBuffer(buffer, copy.narrowerType()));
  copyCast(stream, copy.outOfBuffer(buffer, copy.narrowerType()));
}

}  // namespace

void stageUpload(CudaQueue& queue, const Copy& copy) {
  refuseCapture(queue);
  if (copy.stagedBytes() <= Ring::kHalfBytes) {
    return send(queue.stream(), copy, queue.local<Ring>().take(queue.stream(), copy.stagedBytes()));
  }
  shareOut(queue, copy, [&](Lane& lane, const auto& next) {
    auto& [filling, crossing] = lane.buffers;
    while (const std::optional<Copy> part = next()) {
      send(lane.stream.get(), *part, filling.await());
      filling.markBusy(lane.stream.get());
      std::swap(filling, crossing);
    }
    check(cudaStreamWaitEvent(queue.stream(), crossing.done.get()));
  });
}

void stageDownload(CudaQueue& queue, const Copy& copy) {
  refuseCapture(queue);
  const DType wire = copy.narrowerType();
  if (copy.stagedBytes() <= Ring::kHalfBytes) {
    std::byte* const buffer = queue.local<Ring>().take(queue.stream(), copy.stagedBytes());
    copyCast(queue.stream(), copy.intoBuffer(buffer, wire));
    queue.synchronize();
    return backend::copyOnHost(copy.outOfBuffer(buffer, wire));
  }
  const bool bypassesCache = copy.loop.size() * itemSize(copy.toType) >= std::int64_t{32} << 20;
  shareOut(queue, copy, [&](Lane& lane, const auto& next) {
    const auto fetch = [&](const StagingBuffer& buffer) {
      std::optional<Copy> part = next();
      if (part) {
        copyCast(lane.stream.get(), part->intoBuffer(buffer.memory.get(), wire));
        buffer.markBusy(lane.stream.get());
      }
      return part;
    };
    auto& [draining, crossing] = lane.buffers;
    for (std::optional<Copy> part = fetch(draining); part; std::swap(draining, crossing)) {
      const std::optional<Copy> following = fetch(crossing);
      Copy drain = part->outOfBuffer(draining.await(), wire);
      drain.bypassesCache = bypassesCache;
      backend::copyOnHost(drain);
      part = following;
    }
  });
}

}  // namespace tenon::cuda
