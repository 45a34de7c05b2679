#include "copy_cast/copy_cast.hpp"

#include "fusion/program.hpp"

namespace tenon::vulkan {
namespace {

using CopyStep = kernels::FusedProgram::Kind;

/// Copies that only move elements share their shaders.
DType unsignedLike(DType dtype) {
  return backend::visitBits(dtype, []<class Bits>(Bits) { return kDTypeOf<Bits>; });
}

bool transpose(const Context& context, const Copy& copy) {
  const int axis = copy.transposedAxis();
  const auto& [shape, strides] = copy.loop;
  if (axis < 0 || std::min(shape[axis], shape[-1]) < 16 || copy.loop.size() < 1 << 14 || copy.loop.size() > kMaxCount ||
      shape.size() > static_cast<int>(shaders::kMaxWalkRank)) {
    return false;
  }
  backend::Loop<3> others{shape, {strides[Copy::kTo], strides[Copy::kFrom], strides[Copy::kFrom]}};
  others.shape[axis] = others.shape[-1] = 1;
  const std::int64_t down = ceilDiv(shape[axis], shaders::kTransposeSide);
  const std::int64_t across = ceilDiv(shape[-1], shaders::kTransposeSide);
  launch(context, {others.size() * down * across, 128}, shaders::Transpose{.to = copy.toType, .from = copy.fromType},
         {.to = copy.to,
          .from = copy.from,
          .rowStride = strides[Copy::kTo][axis],
          .columnStride = strides[Copy::kFrom][-1],
          .walk = walkOf(others.merge()),
          .rows = shape[axis],
          .columns = shape[-1],
          .tilesDown = down,
          .tilesAcross = across});
  return true;
}

}  // namespace

void copyCast(const Context& context, const Copy& copy) {
  Copy plain = copy;
  if (copy.keepsBits()) plain.toType = plain.fromType = unsignedLike(copy.toType);
  if (transpose(context, plain)) return;
  runProgram(context,
             {.values = {{.kind = CopyStep::Load, .dtype = plain.fromType, .tensor = 1},
                         {.kind = CopyStep::Cast, .dtype = plain.toType, .operands = {0}}},
              .stores = {1},
              .loop = programLoop(copy.loop)},
             std::array{copy.to, const_cast<std::byte*>(copy.from)});
}

void fill(const Context& context, const Copy& copy) {
  std::uint64_t bits = 0;
  backend::copyOnHost(
      {reinterpret_cast<std::byte*>(&bits), copy.from, copy.toType, copy.fromType, {{1}, {{{1}, {1}}}}});
  runProgram(context,
             {.values = {{.kind = CopyStep::Constant, .dtype = unsignedLike(copy.toType), .scalar = bits}},
              .stores = {0},
              .loop = programLoop(copy.loop)},
             std::array{copy.to});
}

}  // namespace tenon::vulkan
