#include <tenon/backend/label.hpp>
#include <tenon/kernels/domain.hpp>
#include <tenon/kernels/optional_data.hpp>
#include <tenon/kernels/quantized.hpp>

#include "primitives/elements.cuh"
#include "primitives/fault.cuh"
#include "primitives/launch.cuh"

namespace tenon::cuda {
namespace {

constexpr int kRun = 8;       // The inputs of one thread.
constexpr int kRowsDown = 8;  // A warp has one block of so many rows, so it reads and writes whole sectors.

struct DequantizeJob {
  kernels::QuantizedView matrix;
  const std::int64_t* indices;
  Fault* fault;
  const char* op;
  std::int64_t outputs;
  std::int64_t inputs;
  std::int64_t rows;
  unsigned across;  ///< The thread blocks of a row.
  bool hasPackets;
};

template <class T>
__global__ void __launch_bounds__(kBlock) dequantize(T* out, const __grid_constant__ DequantizeJob job) {
  const std::int64_t row = std::int64_t{blockIdx.x / job.across} * kRowsDown + threadIdx.x % 32 / 4;
  const std::int64_t first =
      (std::int64_t{blockIdx.x % job.across} * (kBlock / kRowsDown) + threadIdx.x / 32 * 4 + threadIdx.x % 4) * kRun;
  if (row >= job.rows || first >= job.inputs) return;
  const std::int64_t index = job.indices != nullptr ? job.indices[row] : row;
  float values[kRun]{};
  if (index >= -job.outputs && index < job.outputs) {
    job.matrix.read(values, index < 0 ? index + job.outputs : index, first, kRun);
  } else {
    reportBadIndex(job.fault, job.op, index, job.outputs);
  }
  T* const to = out + row * job.inputs + first;
#pragma unroll
  for (int at = 0; at < kRun; at += kPacketLength<T>) {
    Packet<T> packet;
#pragma unroll
    for (int i = 0; i < kPacketLength<T>; ++i) {
      packet[i] = cast<T>(values[at + i]);
      if (!job.hasPackets && first + at + i < job.inputs) to[at + i] = packet[i];
    }
    if (job.hasPackets) packet.store(to + at);
  }
}

template <class T>
bool dequantizeRows(Context& context, Tensor& out, const kernels::QuantizedPanels& matrix,
                    const std::optional<Tensor>& indices) {
  const std::int64_t across = ceilDiv(matrix.inputs, kBlock / kRowsDown * kRun);
  const std::int64_t blocks = across * ceilDiv(out.size(0), kRowsDown);
  if (blocks > INT32_MAX) return false;
  if (backend::isDryRun()) return true;
  launch(
      streamOf(context), dequantize<T>, blocks, kBlock, backend::data<T>(out),
      {kernels::QuantizedView(matrix), kernels::dataOrNull<std::int64_t>(indices),
       indices ? queueOf(context).fault() : nullptr, backend::lastingName("embedding"), matrix.outputs, matrix.inputs,
       out.size(0), static_cast<unsigned>(across), matrix.inputs % kRun == 0 && isAligned(backend::data(out))});
  return true;
}

const backend::Startup startup([] {
  kernels::registerEach<kernels::DequantizeRows, kernels::Domain::Floats>(kName,
                                                                          []<class T>() { return dequantizeRows<T>; });
});

}  // namespace
}  // namespace tenon::cuda
