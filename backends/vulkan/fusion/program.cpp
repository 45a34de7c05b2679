#include "fusion/program.hpp"

#include <cstring>

#include <fmt/format.h>

#include "fusion/linker.hpp"

namespace tenon::vulkan {
namespace {

using kernels::FusedProgram;
using Kind = FusedProgram::Kind;
using ProgramLoop = decltype(FusedProgram::loop);

/// Below this, packets would not repay the time to compile their shader.
constexpr std::int64_t kMinPacketed = 1 << 15;

Code libraryFor(const PhysicalDevice& device) {
  return shaders::Elementwise::kShader.at(
      static_cast<std::size_t>(device.hasFloat64 ? Arithmetic::Float64 : Arithmetic::Float32));
}

const Linker& linkerFor(const PhysicalDevice& device) {
  if (device.hasFloat64) {
    static const Linker& wide = *new Linker(libraryFor(device));
    return wide;
  }
  static const Linker& narrow = *new Linker(libraryFor(device));
  return narrow;
}

std::uint64_t bitsOf(Scalar scalar, DType dtype) {
  return visit(dtype, [&]<class T>(T) {
    const T value = scalar.to<T>();
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits;
  });
}

/// A program with its tensors, over a loop of no more axes than the shader takes.
class ProgramRun {
 public:
  ProgramRun(const FusedProgram& program, std::span<std::byte* const> tensors,
             const backend::Pieces<FusedProgram::kMaxTensors>::Piece& piece)
      : program_(program), loop_(piece.loop), count_(tensors.size()) {
    for (std::size_t k = 0; k < program.stores.size(); ++k) dtypes_.at(k) = program.values[program.stores[k]].dtype;
    for (const FusedProgram::Value& value : program.values) {
      if (value.kind == Kind::Load) dtypes_.at(value.tensor) = value.dtype;
    }
    for (std::size_t k = 0; k < count_; ++k) addresses_.at(k) = tensors[k] + piece.offsets[k] * itemSize(dtypes_[k]);
  }

  void queue(const Context& context) {
    const DType widest = *std::ranges::max_element(std::span(dtypes_).first(count_), {}, itemSize);
    const std::int64_t width = packetWidth(widest, {}, {});
    const std::int64_t rest = loop_.shape[-1] % width;
    if (loop_.size() < kMinPacketed || (rest != 0 && loop_.rank() > 1) || accessOf(0, width) != shaders::kPacked)
      return dispatch(context, 1);
    loop_.shape[-1] -= rest;
    dispatch(context, width);
    if (rest == 0) return;
    for (std::size_t k = 0; k < count_; ++k)
      addresses_[k] += loop_.shape[0] * loop_.strides[k][0] * itemSize(dtypes_[k]);
    loop_.shape[0] = rest;
    dispatch(context, 1);
  }

 private:
  [[nodiscard]] std::uint32_t accessOf(std::size_t tensor, std::int64_t width) const {
    const Strides& strides = loop_.strides[tensor];
    if (width == 1) return shaders::kStrided;  // One shader then serves every layout.
    if (strides[-1] == 0) return shaders::kRepeated;
    const bool isAligned =
        Address(addresses_[tensor]).value % (width * itemSize(dtypes_[tensor])) == 0 &&
        std::all_of(strides.begin(), strides.end() - 1, [&](auto step) { return step % width == 0; });
    return strides[-1] == 1 && isAligned ? shaders::kPacked : shaders::kStrided;
  }

  void dispatch(const Context& context, std::int64_t width) const {
    shaders::ElementwiseArguments arguments{.count = loop_.size() / width, .rank = loop_.rank()};
    for (std::size_t k = 0; k < count_; ++k) {
      arguments.operands[k].data = addresses_[k];
      std::reverse_copy(loop_.strides[k].begin(), loop_.strides[k].end(), arguments.operands[k].strides.begin());
    }
    for (int i = 0; i < loop_.rank(); ++i) arguments.extents.at(i) = loop_.shape[-1 - i] / (i == 0 ? width : 1);

    const Linker& linker = linkerFor(limitsOf(context));
    const auto& values = program_.values;
    Words calls;
    std::size_t operands = count_;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const FusedProgram::Value& value = values[i];
      const auto operand = [&](std::size_t k) { return value.operands[std::min(k, value.operands.size() - 1)]; };
      switch (value.kind) {
        case Kind::Load:
          linker.call(calls, "load", {i, value.tensor, value.dtype, accessOf(value.tensor, width)});
          break;
        case Kind::Constant:
          arguments.operands.at(operands).data = bitsOf(value.scalar, value.dtype);
          linker.call(calls, "constant", {i, operands++});
          break;
        case Kind::Cast: linker.call(calls, "copyCast", {i, operand(0), values[operand(0)].dtype, value.dtype}); break;
        case Kind::Apply:
          linker.call(calls, fmt::format("{}_{}", value.op, toString(values[operand(0)].dtype)),
                      {i, operand(0), operand(1), operand(2), operand(3)});
      }
    }
    for (std::size_t k = 0; k < program_.stores.size(); ++k)
      linker.call(calls, "store", {program_.stores[k], k, dtypes_[k], accessOf(k, width)});

    const shaders::Elementwise constants{.width = width,
                                         .rank = width == 1 ? static_cast<int>(shaders::kMaxProgramRank) : loop_.rank(),
                                         .values = values.size()};
    const auto settings = std::bit_cast<std::array<std::uint32_t, 3>>(constants);
    const Grid grid = gridOver(context, arguments.count.value);
    VulkanQueue& queue = queueOf(context);
    VkPipeline pipeline =
        queue.gpu().pipelines.get(libraryFor(limitsOf(context)), {grid.threads, shaders::Elementwise::kIds, settings},
                                  calls, [&] { return linker.link(calls); });
    const std::size_t bytes =
        offsetof(shaders::ElementwiseArguments, operands) + operands * sizeof(shaders::ProgramOperand);
    queue.add({pipeline, grid.groups, std::as_bytes(std::span(&arguments, 1)).first(bytes)});
  }

  const FusedProgram& program_;
  ProgramLoop loop_;
  std::size_t count_;
  std::array<DType, FusedProgram::kMaxTensors> dtypes_{};
  std::array<std::byte*, FusedProgram::kMaxTensors> addresses_{};
};

class FusedShader final : public kernels::FusedKernel {
 public:
  explicit FusedShader(FusedProgram program) : program_(std::move(program)) {}

  void run(Context& context, std::span<std::byte* const> tensors) const override {
    runProgram(context, program_, tensors);
  }

 private:
  FusedProgram program_;
};

std::shared_ptr<const kernels::FusedKernel> fuse(Device /*device*/, const FusedProgram& program) {
  const std::size_t constants = std::ranges::count(program.values, Kind::Constant, &FusedProgram::Value::kind);
  if (constants + FusedProgram::kMaxTensors > shaders::kMaxProgramOperands) return nullptr;
  return std::make_shared<FusedShader>(program);
}

const Registrar<kernels::Fuse> fuseRegistrar(kName, fuse);

}  // namespace

void runProgram(const Context& context, const FusedProgram& program, std::span<std::byte* const> tensors) {
  static_assert(sizeof(shaders::ElementwiseArguments) <= kMaxArgumentBytes);
  if (backend::isDryRun()) return;
  const backend::Pieces pieces(program.loop, std::int64_t{1} << 30, shaders::kMaxProgramRank);
  for (std::int64_t i = 0; i < pieces.count(); ++i) ProgramRun(program, tensors, pieces[i]).queue(context);
}

}  // namespace tenon::vulkan
