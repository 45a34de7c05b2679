#include "kernels/rnn.hpp"

#include <cstdlib>
#include <string_view>

namespace tenon::cuda {
namespace {

// A cluster runs one sequence, and a team several at once. With many sequences of many units, a step is a large
// matmul, which the libraries do best.
constexpr std::int64_t kMaxSequencesInClusters = 128;
constexpr std::int64_t kMaxBatchOfLargeLayers = 128;

bool hasOwnKernels(Context& context, const kernels::RnnLayer& layer) {
  static const char* const kChoice = std::getenv("TENON_CUDA_RNN");
  return (kChoice == nullptr || std::string_view(kChoice) != "cudnn") && layer.input.dtype() == DType::Float32 &&
         layer.units() <= maxUnitsInTeams(context);
}

bool pack(Context& context, const kernels::RnnLayer& layer, std::optional<Tensor>* packed) {
  const bool needsCudnn = !hasOwnKernels(context, layer) || layer.units() > kMaxUnitsInClusters;
  return needsCudnn && packForCudnn(context, layer, packed);
}

bool rnn(Context& context, Tensor& output, Tensor& state, const Tensor& x, const std::optional<Tensor>& lengths,
         const kernels::RnnLayer& layer) {
  const bool isSmall = layer.units() <= kMaxUnitsInClusters;
  // The kernels count steps and sequences in 32 bits.
  if (!hasOwnKernels(context, layer) || std::max(x.size(0), x.size(1)) > INT32_MAX / 4 ||
      (!isSmall && x.size(1) > kMaxBatchOfLargeLayers)) {
    return runByCudnn(context, output, state, x, lengths, layer);
  }
  const bool suitsClusters =
      isSmall && hasClusters(context) && x.size(1) * layer.directions() <= kMaxSequencesInClusters;
  (suitsClusters ? runInClusters : runInTeams)(context, output, state, x, lengths, layer);
  return true;
}

// A 16-bit layer comes as float32, so its state is not rounded at every step.
const Registrar<kernels::PackRnn> packRegistrar(kName, {DType::Float32, DType::Float64}, pack);
const Registrar<kernels::Rnn> rnnRegistrar(kName, {DType::Float32, DType::Float64}, rnn);

}  // namespace
}  // namespace tenon::cuda
