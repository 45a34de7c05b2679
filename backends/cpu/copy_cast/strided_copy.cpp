#include "copy_cast/strided_copy.hpp"

#include "primitives/tiles.hpp"

namespace tenon::cpu {
namespace {

using backend::Copy;

/// Takes pairs of adjacent elements as single ones for as long as it can, which does away with a short last axis.
void widenElements(Copy& copy) {
  auto& [shape, strides] = copy.loop;
  const auto isEven = [](std::int64_t n) { return n % 2 == 0; };
  const auto movesPairs = [&](const Strides& s) { return s[-1] == 1 && std::all_of(s.begin(), s.end() - 1, isEven); };
  while (itemSize(copy.toType) < 8 && isEven(shape[-1]) && std::ranges::all_of(strides, movesPairs)) {
    const std::int64_t size = 2 * itemSize(copy.toType);
    copy.toType = copy.fromType = size == 2 ? DType::UInt16 : size == 4 ? DType::UInt32 : DType::UInt64;
    shape[-1] /= 2;
    for (Strides& s : strides) std::for_each(s.begin(), s.end() - 1, [](std::int64_t& stride) { stride /= 2; });
  }
  copy.loop.merge();
}

/// The axis that makes a tile with the last. It should follow the source's memory, and be long enough to repay a call.
int rowAxisOf(const Copy& copy) {
  const Shape& shape = copy.loop.shape;
  const auto isLongEnough = [&](int axis) { return shape[axis] * shape[-1] >= 64; };
  if (const int dense = copy.transposedAxis(); dense >= 0 && isLongEnough(dense)) return dense;
  for (int axis = shape.size() - 2; axis >= 0; --axis) {
    if (isLongEnough(axis)) return axis;
  }
  return static_cast<int>(std::max_element(shape.begin(), shape.end() - 1) - shape.begin());
}

}  // namespace

void stridedCopy(const Copy& given) {
  Copy copy = given;
  widenElements(copy);
  auto& [shape, strides] = copy.loop;
  if (shape.size() == 1) {
    shape.insert(0, 1);
    for (Strides& operand : strides) operand.insert(0, 0);
  }
  const int rowAxis = rowAxisOf(copy);
  const Tile whole{shape[rowAxis], shape[-1]};
  const std::int64_t maxColumns =
      rowAxis == copy.transposedAxis() ? kTransposedTileSize / std::min<std::int64_t>(whole.rows, 64) : kGrain;
  // Equal parts, so that no tile is left too narrow for vectors.
  const auto partOf = [](std::int64_t n, std::int64_t limit) {
    return n <= limit ? n : std::min(limit, backend::ceilDiv(n, 16 * backend::ceilDiv(n, limit)) * 16);
  };
  const std::int64_t columns = partOf(whole.columns, maxColumns);
  const Tile tile{partOf(whole.rows, backend::ceilDiv(kTransposedTileSize, columns)), columns};

  // Two more operands count the rows and the columns.
  const Strides none = Strides::filled(shape.size(), 0);
  backend::Loop<4> grid{shape, {strides[Copy::kTo], strides[Copy::kFrom], none, none}};
  grid.strides[2][rowAxis] = grid.strides[3][-1] = 1;
  for (const auto& [axis, step] : {std::pair{rowAxis, tile.rows}, std::pair{-1, tile.columns}}) {
    grid.shape[axis] = backend::ceilDiv(grid.shape[axis], step);
    for (Strides& operand : grid.strides) operand[axis] *= step;
  }
  grid.merge();

  const auto planeOf = [&](const std::byte* data, const Strides& operand) {
    return Plane{const_cast<std::byte*>(data), copy.toType, operand[rowAxis], operand[-1]};
  };
  const Plane to = planeOf(copy.to, strides[Copy::kTo]);
  const Plane from = planeOf(copy.from, strides[Copy::kFrom]);
  backend::parallelFor(grid.size(), backend::ceilDiv(kGrain, tile.size()), [&](std::int64_t begin, std::int64_t end) {
    grid.forEachRun(begin, end, [&](auto at, std::int64_t count) {
      for (; count > 0; --count) {
        copyTile(to.at(at[0]), from.at(at[1]),
                 {std::min(tile.rows, whole.rows - at[2]), std::min(tile.columns, whole.columns - at[3])});
        for (std::size_t k = 0; k < at.size(); ++k) at[k] += grid.strides[k][-1];
      }
    });
  });
}

}  // namespace tenon::cpu
