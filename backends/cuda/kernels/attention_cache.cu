// The two ops that bring a token to the cache, for when they are not part of an attention kernel.

#include <tenon/backend/label.hpp>
#include <tenon/kernels/domain.hpp>

#include "kernels/rotation.cuh"
#include "primitives/fault.cuh"
#include "primitives/indexer.cuh"

namespace tenon::cuda {
namespace {

constexpr int kHeadsAtOnce = 8;  // A thread turns the same value of so many, which share their angle.

struct RotaryJob {
  Heads out;
  Heads x;
  Rotation rotation;
  int heads;
  Divisor width;
  Divisor headGroups;
  Divisor length;
  std::uint32_t count;
};

template <class T>
__global__ void __launch_bounds__(kBlock) rotate(const __grid_constant__ RotaryJob job) {
  const std::uint32_t index = blockIdx.x * kBlock + threadIdx.x;
  std::uint32_t item = index;
  const int i = job.width.peel(item);
  const int first = job.headGroups.peel(item) * kHeadsAtOnce;
  const int place = job.length.peel(item);
  admitNextKernel();
  awaitEarlierKernels();
  if (index >= job.count) return;
  const Turn turn = job.rotation.turnAt<T>(i, item, place);
  const T* const from = job.x.row<T>(item, first, place);
  T* const to = job.out.row<T>(item, first, place) + i;
  T results[kHeadsAtOnce];
#pragma unroll
  for (int k = 0; k < kHeadsAtOnce; ++k) results[k] = turn.of(from + min(k, job.heads - first - 1) * job.x.strides[1]);
#pragma unroll
  for (int k = 0; k < kHeadsAtOnce; ++k) {
    if (first + k < job.heads) to[k * job.out.strides[1]] = results[k];
  }
}

template <class T>
bool rotaryEmbedding(Context& context, Tensor& out, const Tensor& x, const kernels::Angles& angles) {
  if (x.size() > kMaxSteps) return false;
  const std::int64_t headGroups = ceilDiv(x.size(1), kHeadsAtOnce);
  const std::int64_t count = x.size() / x.size(1) * headGroups;
  launchEarly(queueOf(context), rotate<T>, ceilDiv(count, kBlock), kBlock, 0,
              RotaryJob{Heads(out), Heads(x), Rotation(angles.cosines, angles.sines, angles.interleaved),
                        static_cast<int>(x.size(1)), Divisor(x.size(3)), Divisor(headGroups), Divisor(x.size(2)),
                        static_cast<std::uint32_t>(count)});
  return true;
}

struct UpdateJob {
  std::byte* x;
  const std::byte* updates;
  const std::int64_t* starts;
  std::int64_t step;  ///< Of `x` along the axis.
  std::int64_t extent;
  std::int64_t lastStart;
  Fault* fault;
  const char* op;
  std::uint32_t count;
  Indexer<3> indexer;
};

template <class Bits>
__global__ void __launch_bounds__(kBlock) update(const __grid_constant__ UpdateJob job) {
  const std::uint32_t index = blockIdx.x * kBlock + threadIdx.x;
  const auto at = job.indexer(index);
  admitNextKernel();
  awaitEarlierKernels();
  if (index >= job.count) return;
  const std::int64_t start = job.starts[at[2]];
  if (start < 0 || start > job.lastStart)
    return reportBadIndex(job.fault, job.op, start < 0 ? start : max(start, job.extent), job.extent);
  reinterpret_cast<Bits*>(job.x)[at[0] + start * job.step] = reinterpret_cast<const Bits*>(job.updates)[at[1]];
}

bool sliceUpdate(Context& context, Tensor& x, const Tensor& updates, const Tensor& starts, int axis) {
  backend::Loop<3> loop{updates.shape(), {x.strides(), updates.strides(), Strides::filled(x.rank(), 0)}};
  loop.strides[2][0] = starts.strides()[0];
  loop.simplify();

  // Rows that are whole packets move as those.
  const std::int64_t length = kPacketBytes / itemSize(x.dtype());
  std::int64_t all = loop.shape[-1] | x.strides()[axis];
  for (int outer = 0; outer + 1 < loop.rank(); ++outer) all |= loop.strides[0][outer] | loop.strides[1][outer];
  const bool hasPackets = loop.strides[0][-1] == 1 && loop.strides[1][-1] == 1 && loop.strides[2][-1] == 0 &&
                          all % length == 0 && isAligned(backend::data(x)) && isAligned(backend::data(updates));
  const std::int64_t unit = hasPackets ? length : 1;
  loop.shape[-1] /= unit;
  for (int outer = 0; outer + 1 < loop.rank(); ++outer) loop.strides[0][outer] /= unit, loop.strides[1][outer] /= unit;

  const std::int64_t bytes = unit * itemSize(x.dtype());
  auto* const kernel =
      hasPackets ? update<uint4> : backend::visitBits(x.dtype(), []<class Bits>(Bits) { return &update<Bits>; });
  forEachPiece(loop, [&](const auto& piece, const auto& origin) {
    launchEarly(queueOf(context), kernel, ceilDiv(piece.size(), kBlock), kBlock, 0,
                UpdateJob{backend::data(x) + origin[0] * bytes, backend::data(updates) + origin[1] * bytes,
                          backend::data<std::int64_t>(starts) + origin[2], x.strides()[axis] / unit, x.size(axis),
                          x.size(axis) - updates.size(axis), queueOf(context).fault(),
                          backend::lastingName(kernels::SliceUpdate::name.data()),
                          static_cast<std::uint32_t>(piece.size()), Indexer<3>(piece)});
  });
  return true;
}

const backend::Startup startup([] {
  kernels::TypeList<float, Float16, BFloat16>::forEach(
      []<class T>(T) { Registrar<kernels::RotaryEmbedding>(kName, {kDTypeOf<T>}, rotaryEmbedding<T>); });
  Registrar<kernels::SliceUpdate>(kName, kAllDTypes, sliceUpdate);
});

}  // namespace
}  // namespace tenon::cuda
