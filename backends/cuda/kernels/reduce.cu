// A block's threads form a grid, of which one axis runs along the elements that are folded. When there are too few
// results to fill the GPU, that run is split among blocks, and a second kernel folds their states. No step depends
// on timing, so a result repeats to the bit.

#include <tenon/kernels/optional_data.hpp>
#include <tenon/kernels/reduce.hpp>

#include "primitives/elements.cuh"
#include "primitives/launch.cuh"

namespace tenon::cuda {
namespace {

using kernels::Accumulator;
using kernels::StateOf;

template <class T>
struct PacketReader {
  using Value = Accumulator<T>;
  static constexpr int kLength = kPacketLength<T>;

  __device__ static Packet<T> read(DynamicElements x, std::int64_t packet) {
    return Packet<T>::loadConstant(x.data + packet * kPacketBytes);
  }
};

template <class A>
struct ElementReader {
  using Value = A;
  static constexpr int kLength = 1;

  __device__ static Packet<A, 1> read(DynamicElements x, std::int64_t at) { return {x.get<A>(at)}; }
};

/// Calls `take(packet, i)` for `i = first, first + step, ...` below `end`, with several loads in flight.
template <class Reader, class Take>
__device__ void readEach(DynamicElements x, std::int64_t origin, std::int64_t stride, std::int64_t first,
                         std::int64_t step, std::int64_t end, const Take& take) {
  constexpr int kInFlight = 4;
  for (; first + (kInFlight - 1) * step < end; first += kInFlight * step) {
    decltype(Reader::read(x, 0)) packets[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) packets[i] = Reader::read(x, origin + (first + i * step) * stride);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) take(packets[i], first + i * step);
  }
#pragma unroll 1
  for (; first < end; first += step) take(Reader::read(x, origin + first * stride), first);
}

struct ReduceJob {
  DynamicElements out;
  DynamicElements x;
  const void* centers;
  double divisor;
  std::int64_t outer;
  std::int64_t count;
  std::int64_t inner;
  std::int64_t splits = 1;
  void* states = nullptr;  // [splits, outer * inner], if there are several splits.

  template <class A>
  __device__ A center(std::int64_t result) const {
    return centers != nullptr ? static_cast<const A*>(centers)[result] : A{};
  }

  template <class Op, class A>
  __device__ void finish(std::int64_t result, StateOf<Op, A> state) const {
    out.set(result, Op::finish(state, center<A>(result), divisor));
  }

  template <class Op, class A>
  __device__ void emit(std::int64_t split, std::int64_t result, StateOf<Op, A> state) const {
    if (splits == 1) return finish<Op, A>(result, state);
    static_cast<StateOf<Op, A>*>(states)[split * outer * inner + result] = state;
  }
};

/// Folds the states of `lanes` threads that lie `step` apart. Lane 0 gets the result.
template <class Op, class State>
__device__ __noinline__ State foldLanes(State state, unsigned lane, unsigned lanes, unsigned step) {
  __shared__ State states[kBlock];
  const unsigned self = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned half = lanes / 2; half > 0; half /= 2) {
    if (lane >= half && lane < 2 * half) states[self] = state;
    __syncthreads();
    if (lane < half) state = Op::combine(state, states[self + half * step]);
  }
  __syncthreads();
  return state;
}

/// For `inner == 1`: x runs along a row, and y across rows.
template <class Op, class Reader>
__global__ void __launch_bounds__(kBlock) foldRows(const __grid_constant__ ReduceJob job) {
  using A = typename Reader::Value;
  constexpr int kLength = Reader::kLength;
  const unsigned split = blockIdx.x % static_cast<unsigned>(job.splits);
  const std::int64_t row = std::int64_t{blockIdx.x / static_cast<unsigned>(job.splits)} * blockDim.y + threadIdx.y;
  auto state = Op::template identity<A>();
  if (row < job.outer) {
    const A center = job.center<A>(row);
    const std::int64_t packets = job.count / kLength;
    readEach<Reader>(job.x, row * packets, 1, split * blockDim.x + threadIdx.x, job.splits * blockDim.x, packets,
                     [&](const auto& packet, std::int64_t at) {
#pragma unroll
                       for (int k = 0; k < kLength; ++k)
                         state = Op::combine(state, Op::lift(cast<A>(packet[k]), center, at * kLength + k));
                     });
  }
  state = foldLanes<Op>(state, threadIdx.x, blockDim.x, 1);
  if (row < job.outer && threadIdx.x == 0) job.emit<Op, A>(split, row, state);
}

/// x runs across packets of results, and y down their columns.
template <class Op, class Reader>
__global__ void __launch_bounds__(kBlock) foldColumns(const __grid_constant__ ReduceJob job) {
  using A = typename Reader::Value;
  constexpr int kLength = Reader::kLength;
  const unsigned across = gridDim.x / static_cast<unsigned>(job.splits);
  const unsigned split = blockIdx.x / across;
  const std::int64_t column = std::int64_t{blockIdx.x % across} * blockDim.x + threadIdx.x;
  const std::int64_t width = job.inner / kLength;
  const bool isActive = column < job.outer * width;
  StateOf<Op, A> states[kLength];
  A centers[kLength];
#pragma unroll
  for (int k = 0; k < kLength; ++k) {
    states[k] = Op::template identity<A>();
    centers[k] = isActive ? job.center<A>(column * kLength + k) : A{};
  }
  const std::int64_t top = column + column / width * (job.count - 1) * width;
  readEach<Reader>(job.x, top, width, split * blockDim.y + threadIdx.y, job.splits * blockDim.y,
                   isActive ? job.count : 0, [&](const auto& packet, std::int64_t at) {
#pragma unroll
                     for (int k = 0; k < kLength; ++k)
                       states[k] = Op::combine(states[k], Op::lift(cast<A>(packet[k]), centers[k], at));
                   });
  // Each result is finished by a thread of its own.
  constexpr int kRound = kLength < 8 ? kLength : 8;
  __shared__ StateOf<Op, A> parts[kRound][kBlock];
  const unsigned self = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll
  for (int first = 0; first < kLength; first += kRound) {
    if (first > 0) __syncthreads();
#pragma unroll
    for (int k = 0; k < kRound; ++k) parts[k][self] = states[first + k];
    __syncthreads();
#pragma unroll 1
    for (unsigned k = threadIdx.y; isActive && k < kRound; k += blockDim.y) {
      auto state = parts[k][threadIdx.x];
#pragma unroll 4
      for (unsigned lane = 1; lane < blockDim.y; ++lane)
        state = Op::combine(state, parts[k][lane * blockDim.x + threadIdx.x]);
      job.emit<Op, A>(split, column * kLength + first + k, state);
    }
  }
}

/// x runs across results, and y down their splits.
template <class Op, class A>
__global__ void __launch_bounds__(kBlock) foldSplits(const __grid_constant__ ReduceJob job) {
  const std::int64_t results = job.outer * job.inner;
  const std::int64_t result = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  auto state = Op::template identity<A>();
  for (std::int64_t split = threadIdx.y; result < results && split < job.splits; split += blockDim.y) {
    state = Op::combine(state, static_cast<const StateOf<Op, A>*>(job.states)[split * results + result]);
  }
  state = foldLanes<Op>(state, threadIdx.y, blockDim.y, blockDim.x);
  if (result < results && threadIdx.y == 0) job.finish<Op, A>(result, state);
}

struct ReduceKernels {
  void (*rows)(ReduceJob);
  void (*columns)(ReduceJob);
  void (*splits)(ReduceJob);
  std::int64_t packetLength;
  std::int64_t stateBytes;
};

template <class Op, class Reader, class A = typename Reader::Value>
ReduceKernels kernelsOf() {
  return {foldRows<Op, Reader>, foldColumns<Op, Reader>, foldSplits<Op, A>, Reader::kLength, sizeof(StateOf<Op, A>)};
}

void run(Context& context, ReduceJob job, const ReduceKernels& kernels) {
  constexpr std::int64_t kReadsAThread = 8;
  const bool byRows = job.inner == 1;
  const std::int64_t reads = byRows ? job.count / kernels.packetLength : job.count;
  const std::int64_t lines = byRows ? job.outer : job.outer * job.inner / kernels.packetLength;
  const unsigned lanes = byRows ? std::max(lanesFor(reads, 8), lanesFor(ceilDiv(reads, kReadsAThread), kBlock))
                                : lanesFor(ceilDiv(reads, kReadsAThread), kBlock / lanesFor(lines, 32));
  const std::int64_t blocks = ceilDiv(lines, kBlock / lanes);
  const std::int64_t enoughBlocks = std::int64_t{8} * queueOf(context).multiprocessors();
  job.splits = std::max<std::int64_t>(1, std::min(enoughBlocks / blocks, reads / (lanes * kReadsAThread)));
  const std::int64_t results = job.outer * job.inner;
  job.splits = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(job.splits)));
  if (job.splits > 1) job.states = context.workspace(job.splits * results * kernels.stateBytes);

  launch(streamOf(context), byRows ? kernels.rows : kernels.columns, blocks * job.splits,
         byRows ? dim3(lanes, kBlock / lanes) : dim3(kBlock / lanes, lanes), job);
  if (job.splits == 1) return;
  const unsigned across = lanesFor(results, 32);
  launch(streamOf(context), kernels.splits, ceilDiv(results, across), dim3(across, kBlock / across), job);
}

template <class Op, class T>
bool reduce(Context& context, Tensor& out, const Tensor& x, const std::optional<Tensor>& center, double divisor) {
  const ReduceJob job{DynamicElements(out), DynamicElements(x), kernels::dataOrNull(center), divisor, x.shape()[0],
                      x.shape()[1],         x.shape()[2]};
  ReduceKernels kernels = kernelsOf<Op, ElementReader<Accumulator<T>>>();
  if constexpr (std::is_same_v<Accumulator<T>, float>) {
    if (x.dtype() == kDTypeOf<T> && isAligned(job.x.data) &&
        (job.inner == 1 ? job.count : job.inner) % kPacketLength<T> == 0) {
      kernels = kernelsOf<Op, PacketReader<T>>();
    }
  }
  run(context, job, kernels);
  return true;
}

const backend::Startup startup([] {
  kernels::registerEach<kernels::Reductions>(kName, []<class Op, class T>() { return reduce<Op, T>; });
});

}  // namespace
}  // namespace tenon::cuda
