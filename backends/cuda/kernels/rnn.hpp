#pragma once

#include <tenon/kernels/rnn.hpp>

#include "runtime/queue.hpp"

// The ways to run a recurrent layer. Each takes what the Rnn slot does.
namespace tenon::cuda {

/// Whether the GPU has thread block clusters, and the module has code for them. `runInClusters` needs that.
[[nodiscard]] bool hasClusters(Context& context);

inline constexpr std::int64_t kMaxUnitsInClusters = 256;
void runInClusters(Context& context, Tensor& output, Tensor& state, const Tensor& x,
                   const std::optional<Tensor>& lengths, const kernels::RnnLayer& layer);

[[nodiscard]] std::int64_t maxUnitsInTeams(Context& context);
void runInTeams(Context& context, Tensor& output, Tensor& state, const Tensor& x, const std::optional<Tensor>& lengths,
                const kernels::RnnLayer& layer);

/// These two decline what cuDNN lacks, and everything in a build without it.
[[nodiscard]] bool packForCudnn(Context& context, const kernels::RnnLayer& layer, std::optional<Tensor>* packed);
[[nodiscard]] bool runByCudnn(Context& context, Tensor& output, Tensor& state, const Tensor& x,
                              const std::optional<Tensor>& lengths, const kernels::RnnLayer& layer);

}  // namespace tenon::cuda
