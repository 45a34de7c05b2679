#pragma once

#include <tenon/kernels/elementwise_loop.hpp>

#include "primitives/elements.cuh"
#include "primitives/grid_dependency.cuh"
#include "primitives/indexer.cuh"
#include "primitives/launch.cuh"
#include "runtime/dependent_launch.hpp"

// The kernels of any element-wise op.
namespace tenon::cuda {

using kernels::Compute;
using kernels::ElementwiseLoop;

/// The types that have kernels of their own. The rest share those of their compute type.
template <class T>
inline constexpr bool kHasPackets =
    isFloat(kDTypeOf<T>) || std::is_same_v<T, Bool> || std::is_same_v<T, std::uint8_t> ||
    std::is_same_v<T, std::int32_t> || std::is_same_v<T, std::int64_t>;

template <class C>
struct Input {
  DynamicElements cells;  // Null for a scalar.
  bool advances;          // Along the innermost axis.
  C scalar;
};

template <class C, std::size_t Arity>
struct Operands {
  Operands(const Tensor& result, std::span<const Operand> operands) : out(result) {
    for (std::size_t k = 0; k < Arity; ++k) {
      const Operand& operand = operands[k];
      inputs[k] = operand.isTensor() ? Input<C>{DynamicElements(operand.tensor()), true, {}}
                                     : Input<C>{{}, false, operand.scalar().to<C>()};
    }
  }

  [[nodiscard]] Operands movedBy(const ElementwiseLoop::Offsets& at) const {
    Operands moved = *this;
    moved.out = out.movedBy(at[0]);
    for (std::size_t k = 0; k < Arity; ++k) {
      if (inputs[k].cells.data != nullptr) moved.inputs[k].cells = inputs[k].cells.movedBy(at[k + 1]);
    }
    return moved;
  }

  DynamicElements out;
  std::array<Input<C>, Arity> inputs;
};

template <class Op, class C>
struct MapElement {
  __device__ void operator()(std::int64_t i) const {
    const auto at = indexer(static_cast<std::uint32_t>(i));
    operands.out.set(at[0], kernels::applyTo<Op>([&](std::size_t k) {
                       const Input<C>& input = operands.inputs[k];
                       return input.cells.data != nullptr ? input.cells.template get<C>(at[k + 1]) : input.scalar;
                     }));
  }

  Operands<C, Op::kArity> operands;
  Indexer<Op::kArity + 1> indexer;
};

/// For operands of type `T` that, along the innermost axis, are aligned packets or stand still.
template <class Op, class T>
struct MapPacket {
  using C = Compute<T>;
  using Result = std::conditional_t<std::is_same_v<kernels::ResultOf<Op, C>, Bool>, Bool, T>;
  using Steps = Indexer<Op::kArity + 1, 3>;
  static constexpr int kLength = kPacketLength<T>;

  template <class Stored>
  __device__ static void read(C (&values)[kLength], const Input<C>& input, std::int64_t at) {
    const Stored* const from = reinterpret_cast<const Stored*>(input.cells.data) + at;
    if (input.advances) {
      const auto packet = Packet<Stored, kLength>::load(from);
#pragma unroll
      for (int j = 0; j < kLength; ++j) values[j] = cast<C>(packet[j]);
    } else {
      const C value = input.cells.data != nullptr ? cast<C>(*from) : input.scalar;
#pragma unroll
      for (int j = 0; j < kLength; ++j) values[j] = value;
    }
  }

  __device__ void operator()(std::int64_t i) const {
    const auto at = steps(static_cast<std::uint32_t>(i));
    C values[Op::kArity][kLength];
    read<std::conditional_t<Op::kConditions == 1, Bool, T>>(values[0], operands.inputs[0], at[1]);
#pragma unroll
    for (std::size_t k = 1; k < Op::kArity; ++k) read<T>(values[k], operands.inputs[k], at[k + 1]);
    Packet<Result, kLength> results;
#pragma unroll
    for (int j = 0; j < kLength; ++j) {
      results[j] = cast<Result>(kernels::applyTo<Op>([&](std::size_t k) { return values[k][j]; }));
    }
    results.store(reinterpret_cast<Result*>(operands.out.data) + at[0]);
  }

  Operands<C, Op::kArity> operands;
  Steps steps;
};

/// One op's two kernels for one dtype, so that the code which chooses between them is compiled once for all ops.
template <class C, std::size_t Arity>
struct ElementwiseKernels {
  void (*elements)(CudaQueue&, std::int64_t count, const Operands<C, Arity>&, const Indexer<Arity + 1>&);
  void (*packets)(CudaQueue&, std::int64_t count, const Operands<C, Arity>&, const Indexer<Arity + 1, 3>&);
  DType dtype;
  DType resultDType;
  std::size_t conditions;
};

template <class Map>
__global__ void __launch_bounds__(kBlock) eachMapped(const __grid_constant__ Map map, std::int64_t count) {
  awaitEarlierKernels();
  admitNextKernel();
  if (const std::int64_t i = threadIndex(); i < count) map(i);
}

template <class Map, class... Fields>
void launchMap(CudaQueue& queue, std::int64_t count, const Fields&... fields) {
  Map map{fields...};
  void* arguments[]{&map, &count};
  launchDependent(queue, reinterpret_cast<const void*>(eachMapped<Map>), ceilDiv(count, kBlock), kBlock, arguments);
}

template <class C, std::size_t Arity>
bool suitsPackets(const ElementwiseKernels<C, Arity>& kernels, const Operands<C, Arity>& operands,
                  std::int64_t length) {
  const auto fits = [&](DynamicElements cells, DType dtype, bool advances) {
    return cells.data == nullptr ||
           (cells.dtype == dtype && (!advances || isAligned(cells.data, length * itemSize(dtype))));
  };
  for (std::size_t k = 0; k < Arity; ++k) {
    const Input<C>& input = operands.inputs[k];
    if (!fits(input.cells, k < kernels.conditions ? DType::Bool : kernels.dtype, input.advances)) return false;
  }
  return kernels.packets != nullptr && fits(operands.out, kernels.resultDType, true);
}

/// Whether each row of each operand is one element, or starts a packet.
inline bool keepsAlignment(const ElementwiseLoop& loop, std::int64_t length) {
  for (const Strides& strides : loop.strides) {
    if (strides[-1] == 0) continue;
    if (strides[-1] != 1) return false;
    for (int axis = 0; axis + 1 < loop.rank(); ++axis) {
      if (strides[axis] % length != 0) return false;
    }
  }
  return true;
}

template <class C, std::size_t Arity>
[[gnu::noinline]] void run(const ElementwiseKernels<C, Arity>& kernels, CudaQueue& queue, const Tensor& out,
                           std::span<const Operand> inputs) {
  const std::int64_t length = kPacketBytes / itemSize(kernels.dtype);
  const std::int64_t size = out.size();
  Operands<C, Arity> operands(out, inputs);
  if (size % length == 0 && size <= kMaxSteps && kernels::isFlat(out, inputs) &&
      suitsPackets(kernels, operands, length)) {
    std::array<std::int64_t, Arity + 1> strides;
    for (std::size_t k = 0; k <= Arity; ++k) strides[k] = k == 0 || operands.inputs[k - 1].advances ? length : 0;
    return kernels.packets(queue, size / length, operands, Indexer<Arity + 1, 3>(strides));
  }

  ElementwiseLoop loop = kernels::elementwiseLoop(out, inputs);
  for (std::size_t k = 0; k < Arity; ++k) operands.inputs[k].advances = loop.strides[k + 1][-1] != 0;
  if (const std::int64_t packets = loop.shape[-1] / length; size > 1024 && packets > 0 && loop.rank() <= 3 &&
                                                            keepsAlignment(loop, length) &&
                                                            suitsPackets(kernels, operands, length)) {
    ElementwiseLoop body = loop;
    body.shape[-1] = packets;
    for (Strides& strides : body.strides) strides[-1] *= length;
    forEachPiece(body, [&](const auto& part, const auto& at) {
      kernels.packets(queue, part.size(), operands.movedBy(at), Indexer<Arity + 1, 3>(part));
    });
    if (loop.shape[-1] == packets * length) return;
    operands = operands.movedBy(loop.offsetsAt(packets * length));
    loop.shape[-1] -= packets * length;
  }
  forEachPiece(loop, [&](const auto& part, const auto& at) {
    kernels.elements(queue, part.size(), operands.movedBy(at), Indexer<Arity + 1>(part));
  });
}

template <class Op, class T, bool HasPackets = kHasPackets<T>>
bool map(Context& context, Tensor& out, std::span<const Operand> inputs) {
  ElementwiseKernels<Compute<T>, Op::kArity> kernels{launchMap<MapElement<Op, Compute<T>>>, nullptr, kDTypeOf<T>,
                                                     kDTypeOf<T>, Op::kConditions};
  if constexpr (HasPackets) {
    kernels.packets = launchMap<MapPacket<Op, T>>;
    kernels.resultDType = kDTypeOf<typename MapPacket<Op, T>::Result>;
  }
  run(kernels, queueOf(context), out, inputs);
  return true;
}

}  // namespace tenon::cuda
