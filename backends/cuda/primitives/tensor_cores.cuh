#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include <tenon/elements.hpp>

// Products of 16-bit tiles in shared memory, by a group of four warps: asynchronously by `wgmma` on Hopper, and by
// `mma.sync` on any other GPU since Ampere. The two lay their sums out alike. Of 64 rows each warp has 16, and a thread
// has rows `lane / 4` and 8 more. Its sums `4 * i` to `4 * i + 3` are those rows' columns `8 * i + 2 * (lane % 4)` and
// the next.
namespace tenon::cuda {

inline constexpr int kGroupThreads = 128;
inline constexpr int kGroupRows = 64;
inline constexpr int kSlabWidth = 64;
inline constexpr int kSlabRowBytes = 128;

/// A tile lies as slabs of 64 columns, each aligned to 1024 bytes. A row's eight chunks of 16 bytes are swizzled, so
/// that a column of chunks falls in all the banks.
template <int Rows>
__device__ std::uint32_t chunkOffset(int row, int chunk) {
  return (chunk / 8 * Rows + row) * kSlabRowBytes + ((chunk ^ row) & 7) * 16;
}

/// Tells the compiler that the warp agrees on it, so that what follows from it can stay in uniform registers.
__device__ inline int uniform(int value) { return __shfl_sync(~0U, value, 0); }
__device__ inline int groupIndex() { return uniform(threadIdx.x / kGroupThreads); }

__device__ inline std::uint32_t sharedAddress(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

template <class T>
__device__ std::uint32_t packPair(float low, float high) {
  if constexpr (std::is_same_v<T, Float16>) {
    return __builtin_bit_cast(std::uint32_t, static_cast<__half2_raw>(__floats2half2_rn(low, high)));
  } else {
    return __builtin_bit_cast(std::uint32_t, static_cast<__nv_bfloat162_raw>(__floats2bfloat162_rn(low, high)));
  }
}

#if __CUDA_ARCH__ >= 800

/// Starts to copy a chunk or half of one, or to clear it. `from` is a valid address either way.
template <int Bytes = 16>
__device__ void fetchChunk(std::uint32_t to, const void* from, bool isThere) {
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(isThere ? 16 : 0)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from), "r"(isThere ? 8 : 0) : "memory");
  }
}

__device__ inline void commitFetches() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Orders this thread's use of shared memory before what Hopper's tensor cores and TMA do after the next barrier.
__device__ inline void publishSharedWrites() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

/// A barrier for the block, after which the tensor cores see all but that many of the latest fetches.
template <int Pending>
__device__ void awaitFetches() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  publishSharedWrites();
  __syncthreads();
}

template <class T>
struct PtxOperands {
  static constexpr char kTypes[] = ".f32.f16.f16";
};
template <>
struct PtxOperands<BFloat16> {
  static constexpr char kTypes[] = ".f32.bf16.bf16";
};

/// Keeps the compiler from moving work on these registers into a batch of products.
template <int Count>
__device__ void pin(std::uint32_t (&pairs)[Count]) {
#pragma unroll
  for (std::uint32_t& pair : pairs) asm volatile("" : "+r"(pair)::"memory");
}
template <int Count>
__device__ void pin(float (&sums)[Count]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

/// By one warp, for 8 columns of its sums.
template <class T>
__device__ void multiplyFragment(float* sums, const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col%10.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1), "C"(PtxOperands<T>::kTypes));
}

/// The same for 16.
template <class T>
__device__ void multiplyFragments(float* sums, const std::uint32_t (&a)[4], const std::uint32_t (&b)[4]) {
  multiplyFragment<T>(sums, a, b[0], b[1]);
  multiplyFragment<T>(sums + 4, a, b[2], b[3]);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// A batch of products lies between these two. Its registers are left alone until it has been awaited.
__device__ inline void beginProducts() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commitProducts() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
__device__ void awaitProducts() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// The 128-byte swizzle, with eight rows in each 1024 bytes. The block is in no cluster, so its addresses are small.
__device__ inline std::uint64_t describeSlab(std::uint32_t address) {
  constexpr std::uint32_t kHigh = 1 << 30 | 1024 / 16;
  return __builtin_bit_cast(std::uint64_t, uint2{(1 << 16) + address / 16, kHigh});
}

#define TENON_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define TENON_SUMS_16(i) TENON_SUMS_4(i), TENON_SUMS_4(i + 4), TENON_SUMS_4(i + 8), TENON_SUMS_4(i + 12)

/// `sums = a @ b^T`, or `+=`, over the 16 columns of two slabs from `16 * step` on. `a` has 64 rows.
template <class T, int Count>
__device__ void multiplyRows(float (&sums)[Count], std::uint32_t a, std::uint32_t b, int step, bool accumulates) {
  const std::uint64_t left = describeSlab(a + 32 * step);
  const std::uint64_t right = describeSlab(b + 32 * step);
  if constexpr (Count == 32) {
    asm volatile(
        "{.reg .pred p; setp.ne.b32 p, %34, 0; wgmma.mma_async.sync.aligned.m64n64k16%35 "
        "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,"
        "%29,%30,%31}, %32, %33, p, 1, 1, 0, 0;}"
        : TENON_SUMS_16(0), TENON_SUMS_16(16)
        : "l"(left), "l"(right), "r"(int{accumulates}), "C"(PtxOperands<T>::kTypes));
  } else {
    static_assert(Count == 64);
    asm volatile(
        "{.reg .pred p; setp.ne.b32 p, %66, 0; wgmma.mma_async.sync.aligned.m64n128k16%67 "
        "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,"
        "%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,"
        "%56,%57,%58,%59,%60,%61,%62,%63}, %64, %65, p, 1, 1, 0, 0;}"
        : TENON_SUMS_16(0), TENON_SUMS_16(16), TENON_SUMS_16(32), TENON_SUMS_16(48)
        : "l"(left), "l"(right), "r"(int{accumulates}), "C"(PtxOperands<T>::kTypes));
  }
}

/// `sums += a @ b`, where `a` is 16 columns of earlier sums as pairs, and `b` 16 rows of a slab.
template <class T>
__device__ void multiplyColumns(float (&sums)[32], const std::uint32_t (&a)[4], std::uint32_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k16%37 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,"
      "%30,%31}, {%32,%33,%34,%35}, %36, 1, 1, 1, 1;"
      : TENON_SUMS_16(0), TENON_SUMS_16(16)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(describeSlab(b)), "C"(PtxOperands<T>::kTypes));
}

#undef TENON_SUMS_16
#undef TENON_SUMS_4

#else

__device__ inline void beginProducts() {}
__device__ inline void commitProducts() {}
template <int Pending>
__device__ void awaitProducts() {}

template <bool Transposes>
__device__ void loadMatrices(std::uint32_t (&to)[4], std::uint32_t slab, int row, int chunk) {
  const std::uint32_t from = slab + chunkOffset<0>(row, chunk);
  if constexpr (Transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from));
  }
}

template <class T, int Count>
__device__ void multiplyRows(float (&sums)[Count], std::uint32_t a, std::uint32_t b, int step, bool accumulates) {
  const int lane = threadIdx.x % 32;
  std::uint32_t left[4];
  loadMatrices<false>(left, a, threadIdx.x % kGroupThreads / 32 * 16 + lane % 16, 2 * step + lane / 16);
#pragma unroll
  for (float& sum : sums) sum = accumulates ? sum : 0;
#pragma unroll
  for (int i = 0; i < Count / 8; ++i) {
    std::uint32_t right[4];
    loadMatrices<false>(right, b, 16 * i + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2);
    multiplyFragments<T>(sums + 8 * i, left, right);
  }
}

template <class T>
__device__ void multiplyColumns(float (&sums)[32], const std::uint32_t (&a)[4], std::uint32_t b) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    std::uint32_t right[4];
    loadMatrices<true>(right, b, lane % 16, 2 * i + lane / 16);
    multiplyFragments<T>(sums + 8 * i, a, right);
  }
}

#endif
#endif

}  // namespace tenon::cuda
