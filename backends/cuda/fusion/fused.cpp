// A fused program becomes the source of two kernels: one takes a packet of elements a thread, and the other, for any
// strides and alignment, one element.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <cstring>

#include <tenon/error.hpp>
#include <tenon/kernels/fused.hpp>

#include "fusion/fused_arguments.hpp"
#include "fusion/nvrtc.hpp"
#include "primitives/packet_bytes.hpp"
#include "runtime/dependent_launch.hpp"
#include "runtime/queue.hpp"

namespace tenon::cuda {
namespace {

using kernels::FusedProgram;
using Kind = FusedProgram::Kind;
using Loop = decltype(FusedProgram::loop);

constexpr int kThreads = 256;
static_assert(FusedArguments::kMaxTensors == FusedProgram::kMaxTensors);

std::string_view typeName(DType dtype) {
  static constexpr std::array<std::string_view, kAllDTypes.size()> kNames{
      "Bool",         "std::int8_t",   "std::int16_t",  "std::int32_t",  "std::int64_t",
      "std::uint8_t", "std::uint16_t", "std::uint32_t", "std::uint64_t", "Float16",
      "BFloat16",     "float",         "double",        "Float8E4M3FN",  "Float8E5M2"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

std::string sourceOf(const FusedProgram& program, std::int64_t packetLength) {
  std::string body;
  std::size_t scalars = 0;
  for (std::size_t i = 0; const FusedProgram::Value& value : program.values) {
    const std::string_view type = typeName(value.dtype);
    const std::string operands = fmt::format("v{}", fmt::join(value.operands, ", v"));
    body += fmt::format("  const auto v{} = step.template ", i++);
    switch (value.kind) {
      case Kind::Load: body += fmt::format("load<{}>({});\n", type, value.tensor); break;
      case Kind::Constant: body += fmt::format("constant<{}>({});\n", type, scalars++); break;
      case Kind::Cast: body += fmt::format("cast<{}>({});\n", type, operands); break;
      case Kind::Apply:  // An op's struct is its name with a capital.
        body += fmt::format("apply<kernels::{}{:c}{}, {}>({});\n", isExact() ? "exact::" : "",
                            std::toupper(value.op[0]), value.op.substr(1), type, operands);
    }
  }
  for (std::size_t k = 0; k < program.stores.size(); ++k)
    body += fmt::format("  step.store({}, v{});\n", k, program.stores[k]);
  return fmt::format(R"(#include "fusion/nvrtc/fused.cuh"
using namespace tenon;
using Arguments = const cuda::FusedArguments;
template <int N>
__forceinline__ void run(Arguments& arguments) {{
  const std::uint32_t index = blockIdx.x * {0} + threadIdx.x;
  cuda::awaitEarlierKernels();
  cuda::admitNextKernel();
  if (index >= arguments.steps) return;
  const cuda::FusedStep<N> step(arguments, index);
{1}}}
extern "C" __global__ void __launch_bounds__({0}) eachPacket(__grid_constant__ Arguments a) {{ run<{2}>(a); }}
extern "C" __global__ void __launch_bounds__({0}) eachElement(__grid_constant__ Arguments a) {{ run<1>(a); }}
)",
                     kThreads, body, packetLength);
}

class NvrtcKernel final : public kernels::FusedKernel {
 public:
  NvrtcKernel(Device device, const FusedProgram& program) : loop_(program.loop) {
    for (const std::size_t value : program.stores) itemSizes_.push_back(itemSize(program.values[value].dtype));
    for (std::size_t scalars = 0; const FusedProgram::Value& value : program.values) {
      if (value.kind == Kind::Load) itemSizes_.push_back(itemSize(value.dtype));
      if (value.kind != Kind::Constant) continue;
      visit(value.dtype, [&]<class T>(T) {
        const T scalar = value.scalar.to<T>();
        std::memcpy(&common_.scalars[scalars++], &scalar, sizeof(T));
      });
    }
    packetLength_ = kPacketBytes / std::ranges::max(itemSizes_);
    for (std::size_t k = 0; k < itemSizes_.size(); ++k) common_.advancing |= (loop_.strides[k][-1] != 0 ? 1U : 0U) << k;
    library_ = Library::compile(device, sourceOf(program, packetLength_));
    eachPacket_ = library_->kernel("eachPacket");
    eachElement_ = library_->kernel("eachElement");
  }

  void run(Context& context, std::span<std::byte* const> tensors) const override {
    Loop rest = loop_;
    Loop::Offsets start{};
    // The end of each row would take a launch of its own, which is not worth it for a small loop.
    const bool isWorthIt = loop_.shape[-1] % packetLength_ == 0 || loop_.size() >= 1 << 16;
    if (const std::int64_t packets = loop_.shape[-1] / packetLength_;
        packets > 0 && isWorthIt && suitsPackets(tensors)) {
      Loop body = loop_;
      body.shape[-1] = packets;
      for (Strides& strides : body.strides) strides[-1] *= packetLength_;
      launch(context, eachPacket_, body, tensors, start);
      rest.shape[-1] -= packets * packetLength_;
      start = loop_.offsetsAt(packets * packetLength_);
    }
    if (rest.size() > 0) launch(context, eachElement_, rest, tensors, start);
  }

 private:
  /// Whether each row of each tensor is one element, or starts a packet.
  [[nodiscard]] bool suitsPackets(std::span<std::byte* const> tensors) const {
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      const Strides& strides = loop_.strides[k];
      if (strides[-1] == 0) continue;
      std::int64_t starts = reinterpret_cast<std::int64_t>(tensors[k]) / itemSizes_[k];
      for (int axis = 0; axis + 1 < loop_.rank(); ++axis) starts |= strides[axis];
      if (strides[-1] != 1 || starts % packetLength_ != 0) return false;
    }
    return true;
  }

  void launch(Context& context, cudaKernel_t kernel, const Loop& whole, std::span<std::byte* const> tensors,
              const Loop::Offsets& start) const {
    FusedArguments arguments = common_;
    const backend::Pieces pieces(whole, kMaxSteps, FusedArguments::kMaxInnerAxes + 1);
    for (std::int64_t i = 0; i < pieces.count(); ++i) {
      const auto [loop, offsets] = pieces[i];
      arguments.steps = static_cast<std::uint32_t>(loop.size());
      arguments.innerAxes = loop.rank() - 1;
      for (int axis = 0; axis < arguments.innerAxes; ++axis) arguments.extents[axis] = Divisor(loop.shape[-1 - axis]);
      for (std::size_t k = 0; k < tensors.size(); ++k) {
        FusedArguments::Strided& operand = arguments.tensors[k];
        operand.data = tensors[k] + (start[k] + offsets[k]) * itemSizes_[k];
        std::reverse_copy(loop.strides[k].begin() + 1, loop.strides[k].end(), operand.strides);
        operand.outermostStride = loop.strides[k][0];
      }
      void* parameter = &arguments;
      launchDependent(queueOf(context), kernel, ceilDiv(loop.size(), kThreads), kThreads, &parameter);
    }
  }

  Loop loop_;
  std::vector<std::int64_t> itemSizes_;
  std::int64_t packetLength_;
  FusedArguments common_{};
  std::shared_ptr<const Library> library_;
  cudaKernel_t eachPacket_;
  cudaKernel_t eachElement_;
};

std::shared_ptr<const kernels::FusedKernel> fuse(Device device, const FusedProgram& program) try {
  if (std::ranges::count(program.values, Kind::Constant, &FusedProgram::Value::kind) > FusedArguments::kMaxScalars)
    return nullptr;
  return Library::compilesFor(device.index()) ? std::make_shared<const NvrtcKernel>(device, program) : nullptr;
} catch (const BackendError&) {  // NVRTC is incomplete, say, or newer than the driver. The ops still run one by one.
  return nullptr;
}

const Registrar<kernels::Fuse> fusedRegistrar(kName, fuse);

}  // namespace
}  // namespace tenon::cuda
