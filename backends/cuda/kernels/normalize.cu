// A group of threads takes each row, and keeps it in registers if it fits, so that memory is read once.

#include <tenon/kernels/elementwise/activation.hpp>
#include <tenon/kernels/normalize.hpp>
#include <tenon/kernels/optional_data.hpp>
#include <tenon/kernels/reduce.hpp>

#include "primitives/dependent_launch.cuh"
#include "primitives/elements.cuh"

namespace tenon::cuda {
namespace {

using kernels::Accumulator;

constexpr int kMaxLanes = 512;
constexpr int kWarp = 32;

template <class T>
struct NormalizeJob {
  T* out;
  const T* x;
  const T* weight;
  const T* bias;
  std::int64_t rows;
  std::int64_t length;
  Accumulator<T> epsilon;
};

/// Folds over the threads of a row, all of which get the result. A row wider than a warp has the block to itself.
template <class Op, class A>
__device__ A foldGroup(A value) {
  for (unsigned step = min(blockDim.x, kWarp) / 2; step > 0; step /= 2) {
    value = Op::combine(value, __shfl_xor_sync(~0U, value, step));
  }
  if (blockDim.x <= kWarp) return value;
  __shared__ A warps[kMaxLanes / kWarp];
  __syncthreads();
  if (threadIdx.x % kWarp == 0) warps[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = warps[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = Op::combine(value, warps[warp]);
  return value;
}

/// One thread's share of a row: `Held` packets in registers or, if that is 0, any number read afresh on each pass.
template <class T, int Length, int Held>
class Share {
 public:
  using A = Accumulator<T>;
  using Values = Packet<T, Length>;

  __device__ explicit Share(const NormalizeJob<T>& job) : job_(job) {
    const std::int64_t row = std::int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
    start_ = row * job.length;
    length_ = row < job.rows ? job.length : 0;
    if constexpr (Held > 0) forEach([&](int i, Index at) { held_[i] = Stored::load(job.x + start_ + at); });
  }

  template <class Op, class F>
  __device__ A fold(const F& f) const {
    A state = Op::template identity<A>();
    forEach([&](int i, Index at) {
      const Values values = get(i, at);
#pragma unroll
      for (int k = 0; k < Length; ++k) state = Op::combine(state, f(cast<A>(values[k])));
    });
    return foldGroup<Op>(state);
  }

  template <bool Affine, class F>
  __device__ void write(const F& f) const {
    forEach([&](int i, Index at) {
      Values values = get(i, at);
      A results[Length];
#pragma unroll
      for (int k = 0; k < Length; ++k) results[k] = f(cast<A>(values[k]));
      if constexpr (Affine) {
        combine<kernels::Multiply>(results, job_.weight, at);
        combine<kernels::Add>(results, job_.bias, at);
      }
#pragma unroll
      for (int k = 0; k < Length; ++k) values[k] = cast<T>(results[k]);
      values.store(job_.out + start_ + at);
    });
  }

 private:
  using Stored = std::conditional_t<Length == 1, Values, Packet<std::uint32_t>>;  // As in `HeldPacket`.
  using Index = std::conditional_t<(Held > 0), unsigned, std::int64_t>;

  template <class F>
  __device__ void forEach(const F& f) const {
    if constexpr (Held > 0) {
#pragma unroll
      for (int i = 0; i < Held; ++i) {
        if (const Index at = (i * blockDim.x + threadIdx.x) * Length; at < length_) f(i, at);
      }
    } else {
      for (Index at = threadIdx.x * Length; at < length_; at += blockDim.x * Length) f(0, at);
    }
  }

  __device__ Values get(int i, Index at) const {
    return Held > 0 ? __builtin_bit_cast(Values, held_[i]) : Values::load(job_.x + start_ + at);
  }

  template <class Op>
  __device__ static void combine(A (&results)[Length], const T* parameter, Index at) {
    if (parameter == nullptr) return;
    const Values values = Values::load(parameter + at);
#pragma unroll
    for (int k = 0; k < Length; ++k) results[k] = Op::apply(results[k], cast<A>(values[k]));
  }

  const NormalizeJob<T>& job_;
  std::int64_t start_;
  Index length_;
  Stored held_[Held > 0 ? Held : 1];
};

/// The fast exponential's error is far below the last place of a 16-bit result.
template <class T, class A>
__device__ A exponential(A x) {
  if constexpr (sizeof(T) == 2) {
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * std::numbers::log2e_v<float>));
    return result;
  } else {
    return std::exp(x);
  }
}

/// Unlike Max, it is one instruction, and skips NaN. The sum that follows brings that back.
struct Largest : kernels::Max {
  template <class A>
  __device__ static A combine(A a, A b) {
    return fmax(a, b);
  }
};

template <bool Logarithm, class T, class Row>
__device__ void normalize(kernels::SoftmaxOf<Logarithm> /*op*/, const NormalizeJob<T>& /*job*/, const Row& row) {
  using A = Accumulator<T>;
  const A max = row.template fold<Largest>([](A x) { return x; });
  const A sum = row.template fold<kernels::Sum>([&](A x) { return exponential<T>(x - max); });
  const A scale = Logarithm ? std::log(sum) : 1 / sum;
  row.template write<false>([&](A x) {
    const A result = Logarithm ? x - max - scale : exponential<T>(x - max) * scale;
    // Narrowing to float16 does the same.
    return Logarithm || std::is_same_v<T, Float16> ? result : kernels::flushed<A>(result);
  });
}

template <bool Centered, class T, class Row>
__device__ void normalize(kernels::NormOf<Centered> /*op*/, const NormalizeJob<T>& job, const Row& row) {
  using A = Accumulator<T>;
  const auto length = static_cast<A>(job.length);
  const A mean = Centered ? row.template fold<kernels::Sum>([](A x) { return x; }) / length : 0;
  const A squares = row.template fold<kernels::Sum>([&](A x) { return (x - mean) * (x - mean); });
  const A scale = 1 / std::sqrt(squares / length + job.epsilon);
  row.template write<true>([&](A x) { return (x - mean) * scale; });
}

template <class Op, class T, int Length, int Held>
__global__ void __launch_bounds__(kMaxLanes) normalizeRows(const __grid_constant__ NormalizeJob<T> job) {
  const auto forEachParameterLine = [&](const auto& f) {
    const std::int64_t at = (threadIdx.y * blockDim.x + threadIdx.x) * (128 / sizeof(T));
    if (at < job.length && job.weight != nullptr) f(job.weight + at);
    if (at < job.length && job.bias != nullptr) f(job.bias + at);
  };
  admitNextKernel();
  if (blockIdx.x == 0) forEachParameterLine(prefetchLine);
  awaitEarlierKernels();
  if (gridDim.x <= 128)  // More blocks hide that latency themselves.
    forEachParameterLine([](const T* line) { asm volatile("prefetch.global.L1 [%0];" ::"l"(line)); });
  normalize(Op{}, job, Share<T, Length, Held>(job));
}

template <class Op, class T, int Length>
void run(CudaQueue& queue, const NormalizeJob<T>& job) {
  constexpr int kHeld = Length == 1 ? 8 : 4;
  const std::int64_t packets = job.length / Length;
  const unsigned lanes = std::max(lanesFor(packets, 8), lanesFor(ceilDiv(packets, kHeld), kMaxLanes));
  const unsigned rows = lanes > kWarp ? 1 : 128 / lanes;
  launchEarly(queue,
              packets <= kHeld * kMaxLanes ? normalizeRows<Op, T, Length, kHeld> : normalizeRows<Op, T, Length, 0>,
              ceilDiv(job.rows, rows), dim3(lanes, rows), 0, job);
}

template <class Op, class T>
bool norm(Context& context, Tensor& out, const Tensor& x, const std::optional<Tensor>& weight,
          const std::optional<Tensor>& bias, double epsilon) {
  const NormalizeJob<T> job{backend::data<T>(out),
                            backend::data<T>(x),
                            kernels::dataOrNull<T>(weight),
                            kernels::dataOrNull<T>(bias),
                            x.size(0),
                            x.size(1),
                            static_cast<Accumulator<T>>(epsilon)};
  const bool aligned = job.length % kPacketLength<T> == 0 && isAligned(job.out) && isAligned(job.x) &&
                       isAligned(job.weight) && isAligned(job.bias);
  (aligned ? run<Op, T, kPacketLength<T>> : run<Op, T, 1>)(queueOf(context), job);
  return true;
}

template <class Op, class T>
bool softmax(Context& context, Tensor& out, const Tensor& x) {
  return norm<Op, T>(context, out, x, {}, {}, 0);
}

template <class SoftmaxOp, class NormOp>
void registerPair() {
  kernels::registerEach<SoftmaxOp, kernels::Domain::Floats>(kName, []<class T>() { return softmax<SoftmaxOp, T>; });
  kernels::registerEach<NormOp, kernels::Domain::Floats>(kName, []<class T>() { return norm<NormOp, T>; });
}

const backend::Startup startup([] {
  registerPair<kernels::Softmax, kernels::LayerNorm>();
  registerPair<kernels::LogSoftmax, kernels::RmsNorm>();
});

}  // namespace
}  // namespace tenon::cuda
