// Chooses the tiles of a product.

#include "kernels/product.hpp"

#include <ranges>
#include <utility>

namespace tenon::vulkan {
namespace {

/// A workgroup's subgroups along each axis, and the matrices that each takes in a step.
struct MatrixTiling {
  MatrixShape subgroups;
  MatrixShape matrices;
};

/// The largest first. The small ones go deep, since few workgroups must hide the latency of memory by themselves.
constexpr std::array<MatrixTiling, 5> kMatrixTilings{{{{2, 2, 1}, {4, 4, 4}},
                                                      {{2, 2, 1}, {2, 2, 4}},
                                                      {{2, 1, 4}, {2, 2, 2}},
                                                      {{1, 1, 8}, {2, 2, 2}},
                                                      {{1, 1, 2}, {2, 2, 2}}}};

struct MatrixTile {
  MatrixTile(const PhysicalDevice& device, const MatrixTiling& tiling, bool leftRunsDeep, bool rightRunsDeep)
      : subgroups(tiling.subgroups),
        rows(subgroups.m * tiling.matrices.m * device.matrices.value().m),
        columns(subgroups.n * tiling.matrices.n * device.matrices.value().n),
        depth(subgroups.k * tiling.matrices.k * device.matrices.value().k),
        threads(subgroups.m * subgroups.n * subgroups.k * device.subgroup) {
    const auto packetsOf = [&](std::int64_t extent, bool runsDeep) {
      return extent * depth / 8 + (runsDeep ? extent : depth);
    };
    packets = std::max(packetsOf(rows, leftRunsDeep) + packetsOf(columns, rightRunsDeep),
                       subgroups.k * subgroups.m * device.matrices.value().m * (columns / 4 + 1));
    fits = threads <= device.maxThreads && 16 * packets <= device.sharedBytes &&
           std::min(rows, columns) * depth / 8 >= threads && std::max({rows, columns, depth}) / 8 <= threads;
  }

  MatrixShape subgroups;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  std::int64_t threads;
  std::int64_t packets;  ///< Of shared memory.
  bool fits;
};

/// Fills in the tiles, and gives their number.
std::int64_t cutIntoTiles(Product& product, std::int64_t rows, std::int64_t columns) {
  shaders::ProductArguments& arguments = product.arguments;
  arguments.tilesDown = ceilDiv(arguments.rows.value, rows);
  arguments.tilesAcross = ceilDiv(arguments.columns.value, columns);
  return product.batch * arguments.tilesDown.value * arguments.tilesAcross.value;
}

}  // namespace

bool usesMatrices(const Context& context, DType dtype) {
  const PhysicalDevice& device = limitsOf(context);
  return dtype == DType::Float16 && device.matrices && MatrixTile(device, kMatrixTilings.back(), false, false).fits;
}

Tensor inPackets(Context& context, const Tensor& x) {
  std::int64_t lengths = x.shape()[-1];
  for (int axis = 0; axis + 1 < x.rank(); ++axis) lengths |= x.size(axis) > 1 ? x.strides()[axis] : 0;
  if (x.strides()[-1] == 1 && packetWidth(x.dtype(), {lengths}, {x}) > 1) return x;
  Shape shape = x.shape();
  shape[-1] = ceilDiv(shape[-1], 8) * 8;
  Tensor& padded = context.temporary(shape, x.dtype());
  if (shape != x.shape()) padded.fill(0);
  padded.slice(-1, {.stop = x.shape()[-1]}).copyCast(x);
  return padded;
}

void multiplyOnMatrices(const Context& context, Product product) {
  const PhysicalDevice& device = limitsOf(context);
  const shaders::ProductArguments& arguments = product.arguments;
  const bool leftRunsDeep = arguments.left.depthStride == 1;
  const bool rightRunsDeep = arguments.right.depthStride == 1;

  // The largest tile that fills the device with little padding, or else the smallest that goes no deeper than need be.
  std::optional<MatrixTile> tile;
  std::int64_t groups = 0;
  for (const MatrixTiling& tiling : kMatrixTilings) {
    const MatrixTile candidate(device, tiling, leftRunsDeep, rightRunsDeep);
    const bool isLast = &tiling == &kMatrixTilings.back();
    if (!candidate.fits ||
        (!isLast && tiling.subgroups.k > 1 && std::cmp_greater(candidate.depth, arguments.depth.value)))
      continue;
    if (isLast && tile && tile->subgroups.k > 1) break;
    tile = candidate;
    groups = cutIntoTiles(product, tile->rows, tile->columns);
    const std::int64_t results = product.batch * arguments.rows.value * arguments.columns.value;
    if (groups >= device.cores && 3 * groups * tile->rows * tile->columns <= 4 * results) break;
  }
  const auto& [subgroups, rows, columns, depth, threads, packets, fits] = tile.value();
  const std::int64_t strides = arguments.batchStride | arguments.itemStride | arguments.placeStride;
  const std::int64_t width = arguments.columnStride != 1
                                 ? 1
                                 : packetWidth(product.dtype, {arguments.columns.value, strides},
                                               {arguments.results, arguments.bias, arguments.residual});
  const auto [m, n, k] = device.matrices.value();
  launch(context, {groups, threads},
         shaders::ProductMatrices{product.dtype, width, product.activation, product.axes, leftRunsDeep, rightRunsDeep,
                                  rows, columns, depth, subgroups.m, subgroups.n, subgroups.k, packets, m, n, k},
         arguments);
}

void multiplyScalars(const Context& context, Product product) {
  const shaders::ProductArguments& arguments = product.arguments;
  const std::int64_t threads = usualThreads(context);
  const std::int64_t down = threads / shaders::kScalarThreadsAcross;
  // Each thread takes a square of results, if that leaves work for the whole device and fits in shared memory.
  const std::int64_t most = itemSize(product.dtype) == 8 || !isFloat(product.dtype) ? 2 : 4;
  std::int64_t side = most;
  if (cutIntoTiles(product, down * most, shaders::kScalarThreadsAcross * most) < limitsOf(context).cores ||
      std::min(arguments.rows.value, arguments.columns.value) <= shaders::kScalarThreadsAcross) {
    side = 1;
  }
  launch(context, {cutIntoTiles(product, down * side, shaders::kScalarThreadsAcross * side), threads},
         shaders::ProductScalar{product.dtype, 1, product.activation, product.axes, arguments.left.depthStride == 1,
                                arguments.right.depthStride == 1, side, side},
         arguments, arithmeticOf(product.dtype));
}

}  // namespace tenon::vulkan
