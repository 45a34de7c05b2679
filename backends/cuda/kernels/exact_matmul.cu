// The products and convolutions of exact mode, on the float32 units. A convolution is a batch of products: one for each
// group, whose rows are the windows, and whose depth runs over the taps and within each over the channels. Where there
// are few tiles, each block of the depth goes to a thread block of its own, and a second kernel adds them in order.

#include <tenon/kernels/conv.hpp>
#include <tenon/kernels/elementwise.hpp>
#include <tenon/kernels/exact/sums.hpp>
#include <tenon/kernels/matmul.hpp>
#include <tenon/kernels/optional_data.hpp>

#include "primitives/divisor.hpp"
#include "primitives/launch.cuh"
#include "primitives/packet.cuh"

namespace tenon::cuda {
namespace {

using backend::Exact;
using kernels::exact::kDotBlock;

constexpr int kSide = 16;  // Threads along each side of a tile.
constexpr int kTileDepth = 32;

/// A row or a depth of the left operand. An element's offset is the sum of the two, and so is its place in an image.
struct Coordinate {
  std::int64_t offset;
  int place[3];
};

/// `T` is the operands' type, or for 16 bits that of their bits.
template <class T>
struct ExactProduct {
  struct Operand {
    const T* data;
    std::int64_t batchStride;
    std::int64_t rowStride;    ///< For an image, from one item to the next.
    std::int64_t depthStride;  ///< For an image, from one channel to the next.
  };

  struct Axis {
    Divisor places{1};
    Divisor taps{1};
    unsigned extent = 1;
    int stride = 0;
    int dilation = 0;
    int before = 0;
    int step = 0;
  };

  template <int Axes>
  __device__ Coordinate rowAt(unsigned row) const {
    Coordinate at{};
    int offset = 0;
#pragma unroll
    for (int i = 0; i < Axes; ++i) {
      at.place[i] = axes[i].places.peel(row) * axes[i].stride - axes[i].before;
      offset += at.place[i] * axes[i].step;
    }
    at.offset = row * left.rowStride + offset;
    return at;
  }

  template <int Axes>
  __device__ Coordinate depthAt(unsigned deep) const {
    Coordinate at{(Axes > 0 ? channels.peel(deep) : deep) * left.depthStride};
#pragma unroll
    for (int i = 0; i < Axes; ++i) {
      at.place[i] = (i + 1 < Axes ? axes[i].taps.peel(deep) : deep) * axes[i].dilation;
      at.offset += at.place[i] * axes[i].step;
    }
    return at;
  }

  template <int Axes>
  __device__ T leftAt(unsigned batch, const Coordinate& row, const Coordinate& deep) const {
    bool isInside = true;
#pragma unroll
    for (int i = 0; i < Axes; ++i) isInside &= static_cast<unsigned>(row.place[i] + deep.place[i]) < axes[i].extent;
    return isInside ? left.data[batch * left.batchStride + row.offset + deep.offset] : T{};
  }

  __device__ T rightAt(unsigned batch, int column, int deep) const {
    return right.data[batch * right.batchStride + column * right.rowStride + deep * right.depthStride];
  }

  __device__ float widened(T x) const {
    if constexpr (std::is_same_v<T, float>) {
      return x;
    } else {
      return isHalf ? cast<float>(Float16{x}) : cast<float>(BFloat16{x});
    }
  }

  __device__ void finish(unsigned batch, unsigned row, int column, float sum) const {
    const int place = places.peel(row);
    const std::int64_t at = batch * batchStride + row * itemStride + place * placeStride + column * columnStride;
    if (bias != nullptr) sum += widened(bias[batch * biasStride + column]);
    if (residual != nullptr) sum += widened(residual[at]);
    if (activation != Activation::None) sum = kernels::Relu::apply(sum);
    if (activation == Activation::Relu6) sum = sum > 6 ? 6 : sum;
    if constexpr (std::is_same_v<T, float>) {
      out[at] = sum;
    } else {
      out[at] = isHalf ? cast<Float16>(sum).bits : cast<BFloat16>(sum).bits;
    }
  }

  __device__ std::int64_t size() const { return std::int64_t{batches} * rows * columns; }

  Operand left;
  Operand right;  ///< Its rows are the results' columns.
  T* out;
  const T* bias;
  const T* residual;
  Activation activation;
  bool isHalf;
  int batches;
  int rows;
  int columns;
  int depth;
  std::int64_t batchStride;  ///< These four are the results'.
  std::int64_t itemStride;
  std::int64_t placeStride = 0;
  std::int64_t columnStride = 1;
  int biasStride = 0;
  Divisor places{1};
  Divisor channels{1};
  Axis axes[3]{};  ///< The innermost first.
  Divisor tilesDown{1};
  Divisor tilesAcross{1};
  Divisor splits{1};
  float* partials = nullptr;  ///< [splits, batches, rows, columns]
};

/// A thread has a square of `Each` results a side.
template <class T, int Axes, int Each>
__global__ void __launch_bounds__(kSide* kSide) multiplyTile(const __grid_constant__ ExactProduct<T> job) {
  constexpr int kTile = kSide * Each;
  constexpr int kLoads = kTile * kTileDepth / (kSide * kSide);
  __shared__ __align__(16) float tiles[2][kTileDepth][kTile + 4];
  unsigned batch = blockIdx.x;
  const int left = job.tilesAcross.peel(batch) * kTile;
  const int top = job.tilesDown.peel(batch) * kTile;
  const int split = job.splits.peel(batch);
  const int begin = split * static_cast<int>(kDotBlock);
  const int end = job.partials != nullptr ? min(job.depth, begin + static_cast<int>(kDotBlock)) : job.depth;

  // A warp loads four rows by eight of the depth, which suits either order in memory. A thread keeps to one depth.
  const int ownDepth = threadIdx.x % 8 + threadIdx.x / 32 % 4 * 8;
  const auto ownRow = [](int load) { return 8 * load + threadIdx.x / 128 * 4 + threadIdx.x / 8 % 4; };
  Coordinate rows[kLoads];
#pragma unroll
  for (int i = 0; i < kLoads; ++i) rows[i] = job.template rowAt<Axes>(min(top + ownRow(i), job.rows - 1));
  T fetched[2][kLoads];
  const auto fetch = [&](int deep) {
    const Coordinate at = job.template depthAt<Axes>(deep);
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      fetched[0][i] = deep < end ? job.template leftAt<Axes>(batch, rows[i], at) : T{};
      fetched[1][i] = deep < end ? job.rightAt(batch, min(left + ownRow(i), job.columns - 1), deep) : T{};
    }
  };

  const int down = threadIdx.x / kSide * Each;
  const int across = threadIdx.x % kSide * Each;
  float totals[Each][Each]{};
  float sums[Each][Each]{};
  fetch(begin + ownDepth);
  for (int first = begin; first < end; first += kTileDepth) {
#pragma unroll
    for (int i = 0; i < 2 * kLoads; ++i) tiles[i % 2][ownDepth][ownRow(i / 2)] = job.widened(fetched[i % 2][i / 2]);
    fetch(first + kTileDepth + ownDepth);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kTileDepth; ++k) {
      const auto a = *reinterpret_cast<const Packet<float, Each>*>(&tiles[0][k][down]);
      const auto b = *reinterpret_cast<const Packet<float, Each>*>(&tiles[1][k][across]);
#pragma unroll
      for (int i = 0; i < Each * Each; ++i)
        sums[i / Each][i % Each] = fmaf(a[i / Each], b[i % Each], sums[i / Each][i % Each]);
    }
    __syncthreads();
    if ((first + kTileDepth) % kDotBlock != 0 && first + kTileDepth < end) continue;
#pragma unroll
    for (int i = 0; i < Each * Each; ++i)
      totals[i / Each][i % Each] += sums[i / Each][i % Each], sums[i / Each][i % Each] = 0;
  }

#pragma unroll
  for (int i = 0; i < Each * Each; ++i) {
    const int row = top + down + i / Each;
    const int column = left + across + i % Each;
    if (row >= job.rows || column >= job.columns) continue;
    if (job.partials == nullptr) {
      job.finish(batch, row, column, totals[i / Each][i % Each]);
    } else {
      job.partials[split * job.size() + (std::int64_t{batch} * job.rows + row) * job.columns + column] =
          totals[i / Each][i % Each];
    }
  }
}

template <class T>
struct AddSplits {
  __device__ void operator()(std::int64_t i) const {
    float total = 0;
#pragma unroll 4
    for (unsigned split = 0; split < job.splits.value; ++split) total += job.partials[split * job.size() + i];
    const auto at = static_cast<unsigned>(i);
    job.finish(at / job.columns / job.rows, at / job.columns % job.rows, at % job.columns, total);
  }

  ExactProduct<T> job;
};

/// For groups that are too narrow for tiles. A thread makes one result.
template <class T>
struct ConvolveDirectly {
  __device__ void operator()(std::int64_t i) const {
    const unsigned outputs = job.batches * job.columns;
    const unsigned row = static_cast<unsigned>(i) / outputs;
    const unsigned batch = static_cast<unsigned>(i) % outputs / job.columns;
    const int column = static_cast<unsigned>(i) % job.columns;
    const Coordinate window = job.template rowAt<3>(row);
    job.finish(batch, row, column, kernels::exact::dot(job.depth, [&](int k, float sum) {
                 return fmaf(job.widened(job.template leftAt<3>(batch, window, job.template depthAt<3>(k))),
                             job.widened(job.rightAt(batch, column, k)), sum);
               }));
  }

  ExactProduct<T> job;
};

template <class T, int Axes>
void multiply(Context& context, ExactProduct<T> job) {
  const std::int64_t size = std::int64_t{job.batches} * job.rows * job.columns;
  const std::int64_t blocks = ceilDiv(job.depth, kDotBlock);
  const std::int64_t cores = queueOf(context).multiprocessors();
  const auto tilesOf = [&](int side) { return job.batches * ceilDiv(job.rows, side) * ceilDiv(job.columns, side); };
  const int side =
      std::min(job.rows, job.columns) > 2 * kSide && tilesOf(4 * kSide) * blocks >= cores ? 4 * kSide : 2 * kSide;
  const bool splits = blocks > 1 && tilesOf(side) < 2 * cores && size * blocks <= 1 << 24;
  job.tilesDown = Divisor(ceilDiv(job.rows, side));
  job.tilesAcross = Divisor(ceilDiv(job.columns, side));
  if (splits) {
    job.splits = Divisor(blocks);
    job.partials = backend::data<float>(context.temporary({blocks, size}, DType::Float32));
  }
  launch(streamOf(context), side == 4 * kSide ? multiplyTile<T, Axes, 4> : multiplyTile<T, Axes, 2>,
         tilesOf(side) * job.splits.value, kSide * kSide, job);
  if (splits) launchEach(streamOf(context), size, AddSplits<T>{job});
}

template <class T>
ExactProduct<T> productInto(const Tensor& out, const kernels::Epilogue& epilogue) {
  ExactProduct<T> job{};
  job.out = backend::data<T>(out);
  job.bias = kernels::dataOrNull<T>(epilogue.bias);
  job.residual = kernels::dataOrNull<T>(epilogue.residual);
  job.activation = epilogue.activation;
  job.isHalf = out.dtype() == DType::Float16;
  return job;
}

template <class T>
bool linear(Context& context, Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue) {
  if (!kernels::exact::isPlain(epilogue) ||
      std::max({out.size(0) * out.size(1), out.size(2), a.size(2), out.size() / 32}) > kMaxSteps)
    return false;
  ExactProduct<T> job = productInto<T>(out, epilogue);
  job.left = {backend::data<T>(a), a.strides()[0], a.strides()[1], a.strides()[2]};
  job.right = {backend::data<T>(b), b.strides()[0], b.strides()[2], b.strides()[1]};
  std::tie(job.batches, job.rows, job.columns, job.depth) =
      std::tuple(out.size(0), out.size(1), out.size(2), a.size(2));
  job.batchStride = out.size(1) * out.size(2);
  job.itemStride = out.size(2);
  multiply<T, 0>(context, job);
  return true;
}

template <class T>
bool matmul(Context& context, Tensor& out, const Tensor& a, const Tensor& b) {
  return linear<T>(context, out, a, b, {});
}

template <class T>
bool convolve(Context& context, Tensor& out, const Tensor& x, const Tensor& weight, const kernels::Windows& windows,
              std::int64_t groups, const kernels::Epilogue& epilogue) {
  if (!kernels::exact::isPlain(epilogue) || std::max({out.size(), x.size(), weight.size()}) > kMaxSteps) return false;
  ExactProduct<T> job = productInto<T>(out, epilogue);
  for (int i = 0, axis = windows.rank() - 1; axis >= 0; ++i, --axis) {
    const std::int64_t extent = x.size(axis + 2);
    const std::int64_t step = extent > 1 ? x.strides()[axis + 2] : 0;
    const std::int64_t reach =
        std::max({extent + windows.before[axis] + windows.after[axis], windows.stride[axis], windows.dilation[axis]});
    if (reach > kMaxSteps / 2 / std::max<std::int64_t>(step, 1)) return false;
    auto& each = job.axes[i];
    each = {Divisor(out.size(axis + 2)), Divisor(windows.kernel[axis])};
    std::tie(each.extent, each.stride, each.dilation, each.before, each.step) =
        std::tuple(extent, windows.stride[axis], windows.dilation[axis], windows.before[axis], step);
  }
  const std::int64_t places = out.size() / (out.size(0) * out.size(1));
  const bool isChannelsLast = kernels::channelsToEnd(out).isContiguous();
  std::tie(job.batches, job.rows, job.columns, job.depth) =
      std::tuple(groups, out.size(0) * places, out.size(1) / groups, weight.size() / weight.size(0));
  job.left = {backend::data<T>(x), weight.size(1) * x.strides()[1], x.strides()[0], x.strides()[1]};
  job.right = {backend::data<T>(context.read(kernels::channelsToEnd(weight).contiguous())), job.columns * job.depth,
               job.depth, 1};
  job.columnStride = isChannelsLast ? 1 : places;
  job.placeStride = isChannelsLast ? out.size(1) : 1;
  job.itemStride = out.size(1) * places;
  job.batchStride = job.columns * job.columnStride;
  job.biasStride = job.columns;
  job.places = Divisor(places);
  job.channels = Divisor(weight.size(1));
  if (job.columns < 8 && job.depth <= kDotBlock) {
    launchEach(streamOf(context), out.size(), ConvolveDirectly<T>{job});
  } else {
    (windows.rank() < 3 ? multiply<T, 2> : multiply<T, 3>)(context, job);
  }
  return true;
}

template <class T>
void registerProducts(std::initializer_list<DType> dtypes) {
  Registrar<Exact<kernels::Matmul>>(kName, dtypes, matmul<T>);
  Registrar<Exact<kernels::Linear>>(kName, dtypes, linear<T>);
  Registrar<Exact<kernels::Conv>>(kName, dtypes, convolve<T>);
}

const backend::Startup startup([] {
  registerProducts<float>({DType::Float32});
  registerProducts<std::uint16_t>({DType::Float16, DType::BFloat16});
});

}  // namespace
}  // namespace tenon::cuda
