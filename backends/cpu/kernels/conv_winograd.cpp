#include "kernels/conv_winograd.hpp"

#include <atomic>

#include <tenon/backend/parallel.hpp>
#include <tenon/backend/run_scope.hpp>

#include "primitives/gemm_tile.hpp"

namespace tenon::cpu {

bool runWinogradTasks(std::int64_t tiles, std::int64_t maxTiles, std::int64_t outputs,
                      const std::function<bool(const WinogradTask&)>& run) {
  using backend::ceilDiv;
  constexpr std::int64_t kMaxOutputs = WinogradTask::kMaxOutputs;
  // Threads share the outputs before the tiles, since each has to transform the weights that it uses.
  const std::int64_t threads = threadCount();
  std::int64_t down = ceilDiv(tiles, maxTiles);
  const std::int64_t width = down * ceilDiv(outputs, kMaxOutputs) >= 4 * threads - 3 ? kMaxOutputs : kMaxPanelWidth;
  const std::int64_t across = ceilDiv(outputs, width);
  while (down * across % threads != 0 && down * across < 8 * threads && tiles / (down + 1) >= 2 * kTileRows) ++down;
  std::atomic<bool> succeeds = true;
  backend::parallelFor(down * across, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end && succeeds; ++i) {
      const std::int64_t first = tiles * (i / across) / down;
      const std::int64_t left = i % across * width;
      if (!run({first, tiles * (i / across + 1) / down - first, left, std::min(left + width, outputs)}))
        succeeds = false;
      backend::throwIfCancelled();
    }
  });
  return succeeds;
}

}  // namespace tenon::cpu
