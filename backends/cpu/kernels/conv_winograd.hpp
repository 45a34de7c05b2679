#pragma once

#include <cstdint>
#include <functional>

#include <tenon/kernels/conv.hpp>

// Each of the convolutions is for a float32 channels-last image and result, with panels of [groups, panels, depth,
// width]. It gives false if it does not suit or would not pay, and if a result is not finite, since that may then be
// NaN where the plain sum is infinite. Neither is for a dry run.
namespace tenon::cpu {

/// For 3×3 kernels.
[[nodiscard]] bool convolveByWinograd2d(const Tensor& out, const Tensor& x, const Tensor& panels,
                                        const kernels::Windows& windows, const kernels::Epilogue& epilogue);

/// For any kernel that has three taps or more along its last axis.
[[nodiscard]] bool convolveByWinograd1d(const Tensor& out, const Tensor& x, const Tensor& panels,
                                        const kernels::Windows& windows, const kernels::Epilogue& epilogue);

/// Some tiles of results, counted over the whole batch, and some of their outputs.
struct WinogradTask {
  static constexpr std::int64_t kMaxOutputs = 128;

  std::int64_t first;
  std::int64_t count;
  std::int64_t left;
  std::int64_t right;
};

/// Shares the tiles among the threads, `maxTiles` at a time at most. It stops with false once a task gives false.
[[nodiscard]] bool runWinogradTasks(std::int64_t tiles, std::int64_t maxTiles, std::int64_t outputs,
                                    const std::function<bool(const WinogradTask&)>& run);

}  // namespace tenon::cpu
