// Small recurrent layers in exact mode. A thread block runs one sequence from end to end. A dot product has one order,
// so each thread takes whole rows of the weights, and keeps as much of its first in registers as fits.

#include <tenon/kernels/exact/rnn.hpp>
#include <tenon/ops/arrange.hpp>

#include "kernels/rnn_cell.cuh"
#include "primitives/launch.cuh"

namespace tenon::cuda {
namespace {

constexpr int kMaxUnits = kernels::exact::kDotBlock;
constexpr int kMaxThreads = 512;
constexpr int kHeldQuads = 20;

/// `weights` is [directions, quads, rows], where a quad is four of a row's weights, padded with zeros.
template <Cell C>
__global__ void __launch_bounds__(kMaxThreads) runSequence(const __grid_constant__ RnnJob job, const float4* weights) {
  constexpr int kGates = gateCount(C);
  __shared__ float4 state[kMaxUnits / 4];
  __shared__ float products[kGates * kMaxUnits];
  const int direction = blockIdx.x / job.batch;
  const RnnJob::Sequence sequence = job.sequence(direction, blockIdx.x % job.batch);
  const int rows = kGates * job.units;
  const int quads = (job.units + 3) / 4;
  const int unit = threadIdx.x;
  const bool isUnit = unit < job.units;
  weights += direction * quads * rows;

  float4 held[kHeldQuads];
#pragma unroll
  for (int q = 0; q < kHeldQuads; ++q) held[q] = q < quads && unit < rows ? weights[q * rows + unit] : float4{};
  const auto add = [&](float sum, float4 w, int quad) {
    const float4 x = state[quad];
    return fmaf(w.w, x.w, fmaf(w.z, x.z, fmaf(w.y, x.y, fmaf(w.x, x.x, sum))));
  };

  float hidden = isUnit ? job.hidden[sequence.state + unit] : 0;
  float cell = isUnit ? job.cell[sequence.state + unit] : 0;
  const float resetBias = isUnit ? job.resetBias[direction * job.units + unit] : 0;
  for (int i = threadIdx.x; i < kMaxUnits; i += blockDim.x) reinterpret_cast<float*>(state)[i] = i == unit ? hidden : 0;
  for (int step = 0; step < sequence.length; ++step) {
    float inputs[kGates];
#pragma unroll
    for (int g = 0; g < kGates; ++g)
      inputs[g] = isUnit ? job.projected[sequence.at(step) * kGates + g * job.units + unit] : 0;
    __syncthreads();
    for (int row = threadIdx.x; row < rows; row += blockDim.x) {
      float sum = 0;
      if (row == unit) {
#pragma unroll
        for (int q = 0; q < kHeldQuads; ++q) sum = add(sum, held[q], q);
      }
#pragma unroll 4
      for (int q = row == unit ? kHeldQuads : 0; q < quads; ++q) sum = add(sum, __ldg(weights + q * rows + row), q);
      products[row] = sum;
    }
    __syncthreads();
    if (!isUnit) continue;
    hidden = kernels::exact::advance<C>([&](int g) { return inputs[g]; },
                                        [&](int g) { return products[g * job.units + unit]; }, resetBias, hidden, cell);
    reinterpret_cast<float*>(state)[unit] = job.output[sequence.at(step) + unit] = hidden;
  }
  if (!isUnit) return;
  job.hidden[sequence.state + unit] = hidden;
  if (C == Cell::Lstm) job.cell[sequence.state + unit] = cell;
}

bool rnn(Context& context, Tensor& output, Tensor& state, const Tensor& x, const std::optional<Tensor>& lengths,
         const kernels::RnnLayer& layer) {
  if (!kernels::exact::hasSimpleSteps(layer) || std::max(x.size(0), x.size(1)) > INT32_MAX / 4) return false;
  const RnnJob job(context, output, state, x, lengths, layer);
  const std::int64_t rows = layer.recurrent.size(1);
  const Tensor padded = pad(layer.recurrent, {{0, -layer.units() & 3}});
  const Tensor& weights = context.read(padded.reshape({layer.directions(), rows, -1, 4}).transpose(1, 2).clone());
  launch(streamOf(context),
         layer.cell == Cell::Lstm   ? runSequence<Cell::Lstm>
         : layer.cell == Cell::Gru  ? runSequence<Cell::Gru>
         : layer.cell == Cell::Tanh ? runSequence<Cell::Tanh>
                                    : runSequence<Cell::Relu>,
         job.directions * job.batch, std::min<std::int64_t>(ceilDiv(rows, 32) * 32, kMaxThreads), job,
         backend::data<float4>(weights));
  return true;
}

const Registrar<backend::Exact<kernels::Rnn>> rnnRegistrar(kName, {DType::Float32}, rnn);

}  // namespace
}  // namespace tenon::cuda
