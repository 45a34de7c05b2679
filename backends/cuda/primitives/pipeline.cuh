#pragma once

#include "primitives/tensor_cores.cuh"
#include "primitives/tensor_map.hpp"

// Warp specialisation, on Hopper alone. A block's last group of warps is the producer: one of its threads has the TMA
// fill stages of shared memory. The groups before it consume those, and take turns on the tensor cores.
namespace tenon::cuda {

/// Whether the current device runs the code below. Hopper does not if the driver was told to compile the module's PTX.
struct Pipelines {
  Pipelines();

  bool areThere;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// An `mbarrier`, in shared memory.
class Barrier {
 public:
  __device__ void initialize(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(sharedAddress(this)), "r"(arrivals) : "memory");
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(sharedAddress(this)) : "memory");
  }
  __device__ void arriveExpecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(sharedAddress(this)), "r"(bytes)
                 : "memory");
  }
  /// Until the phase of that parity has ended. To a new barrier, phase 1 has.
  __device__ void await(unsigned parity) {
    asm volatile("{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again;}" ::"r"(
                     sharedAddress(this)),
                 "r"(parity)
                 : "memory");
  }

 private:
  std::uint64_t state_;
};

/// The barriers of a ring of stages. Both sides number the fills from 0 on, and fill `i` is in stage `i % Stages`.
template <unsigned Stages>
class Pipeline {
 public:
  /// By one thread, before a barrier for the block.
  __device__ void initialize(int consumerGroups) {
    for (Barrier& barrier : filled_) barrier.initialize(1);
    for (Barrier& barrier : drained_) barrier.initialize(consumerGroups * kGroupThreads / 32);
    publishSharedWrites();
  }

  /// Waits for the stage to be free. The copies of those bytes are to name the barrier that this returns.
  __device__ Barrier& claim(unsigned fill, int bytes) {
    drained_[fill % Stages].await(fill / Stages % 2 ^ 1);
    filled_[fill % Stages].arriveExpecting(bytes);
    return filled_[fill % Stages];
  }

  __device__ void await(unsigned fill) { filled_[fill % Stages].await(fill / Stages % 2); }

  /// By each warp that consumes it.
  __device__ void release(unsigned fill) {
    if (threadIdx.x % 32 == 0) drained_[fill % Stages].arrive();
  }

 private:
  Barrier filled_[Stages];
  Barrier drained_[Stages];
};

/// Starts to copy the box that begins at those coordinates, of which the first is the column.
template <int Rank>
__device__ void copyBox(std::uint32_t to, const CUtensorMap& map, const int (&at)[Rank], Barrier& barrier) {
#define TENON_COPY_BOX(rank) \
  "cp.async.bulk.tensor." #rank "d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, "
  if constexpr (Rank == 2) {
    asm volatile(TENON_COPY_BOX(2) "{%3, %4}], [%2];" ::"r"(to), "l"(&map), "r"(sharedAddress(&barrier)), "r"(at[0]),
                 "r"(at[1])
                 : "memory");
  } else if constexpr (Rank == 4) {
    asm volatile(TENON_COPY_BOX(4) "{%3, %4, %5, %6}], [%2];" ::"r"(to), "l"(&map), "r"(sharedAddress(&barrier)),
                 "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3])
                 : "memory");
  } else {
    static_assert(Rank == 5);
    asm volatile(TENON_COPY_BOX(5) "{%3, %4, %5, %6, %7}], [%2];" ::"r"(to), "l"(&map), "r"(sharedAddress(&barrier)),
                 "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4])
                 : "memory");
  }
#undef TENON_COPY_BOX
}

__device__ inline void prefetchMap(const CUtensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

/// Calls `produce` on one thread, and `consume` on the other groups, which get the producer's registers.
template <int Groups, class Produce, class Consume>
__device__ void specializeWarps(const Produce& produce, const Consume& consume) {
  constexpr int kProducerRegisters = 24;
  constexpr int kAllRegisters = 512 / (Groups + 1) / 8 * 8 * (Groups + 1);  // Of one thread from each group.
  if (groupIndex() == Groups) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kProducerRegisters));
    if (threadIdx.x % kGroupThreads == 0) produce();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"((kAllRegisters - kProducerRegisters) / Groups / 8 * 8));
    consume();
  }
}

/// Until another group has passed this one the turn.
__device__ inline void awaitTurn(int group) {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * kGroupThreads) : "memory");
}
__device__ inline void passTurnTo(int group) {
  asm volatile("bar.arrive %0, %1;" ::"r"(1 + group), "n"(2 * kGroupThreads) : "memory");
}

#endif

}  // namespace tenon::cuda
