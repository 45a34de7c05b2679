#include "kernels/resize_nearest.hpp"

#include <tenon/kernels/optional_data.hpp>

#include "primitives/copy_run.hpp"
#include "primitives/line_gather.hpp"
#include "primitives/tiles.hpp"

namespace tenon::cpu {

void resizeNearest(const Tensor& out, const Tensor& x, const kernels::ResizeTaps& down,
                   const kernels::ResizeTaps& across) {
  const std::int64_t height = out.size(1);
  const std::int64_t lines = out.size(0) * height;
  const std::int64_t pixelBytes = x.size(3) * itemSize(x.dtype());
  const std::int64_t toBytes = out.size(2) * pixelBytes;
  const std::int64_t fromBytes = x.size(2) * pixelBytes;
  const std::int64_t imageBytes = x.size(1) * fromBytes;
  std::optional<LineGather> gather;
  if (across.places) {
    const auto* const columns = backend::data<const std::int64_t>(*across.places);
    gather.emplace(std::vector(columns, columns + out.size(2)), x.size(2), pixelBytes, lines);
  }
  const auto* const rows = kernels::dataOrNull<const std::int64_t>(down.places);

  backend::parallelFor(lines, backend::ceilDiv(4 * kGrain, toBytes), [&](std::int64_t begin, std::int64_t end) {
    std::byte* to = backend::data(out) + begin * toBytes;
    const std::byte* image = backend::data(x) + begin / height * imageBytes;
    for (std::int64_t line = begin, y = begin % height; line < end;) {
      const std::int64_t row = rows != nullptr ? rows[y] : y;
      const std::int64_t most = rows != nullptr ? std::min(height - y, end - line) : 1;
      std::int64_t repeats = 1;
      while (repeats < most && rows[y + repeats] == row) ++repeats;
      const std::byte* const from = image + row * fromBytes;
      if (gather) {
        gather->repeat(to, from, repeats);
      } else {
        for (std::int64_t i = 0; i < repeats; ++i) copyRun(to + i * toBytes, from, toBytes);
      }
      to += repeats * toBytes;
      line += repeats;
      y += repeats;
      if (y == height) y = 0, image += imageBytes;
    }
  });
}

}  // namespace tenon::cpu
