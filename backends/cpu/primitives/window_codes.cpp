#include "primitives/window_codes.hpp"

#include <algorithm>
#include <cstring>

#include <tenon/backend/tensor_impl.hpp>

namespace tenon::cpu {

WindowCodes::WindowCodes(const Tensor& out, const Tensor& x, const kernels::Windows& windows, std::uint8_t padding)
    : image_(backend::data<std::uint8_t>(x)),
      end_(image_ + x.size()),
      channels_(x.size(1)),
      batchStride_(x.size() / x.size(0)),
      axes_(windowAxes(out, x, windows)),
      padding_(windows.rank() > 0 ? channels_ : 0, padding) {
  axes_[2].step = channels_;  // Even along an extent of 1.
  const bool isPointwise = windows.isPointwise() && out.size() / out.size(1) == x.size() / channels_ &&
                           std::ranges::count(windows.before, 0) == windows.rank();
  if (const std::int64_t cells = x.size() / channels_; isPointwise) axes_ = {{{}, {}, {cells, channels_, cells}}};
}

template <class F>
void WindowCodes::forEachLine(std::int64_t top, std::int64_t height, const F& f) const {
  const auto& [outer, middle, last] = axes_;
  for (std::int64_t row = 0, count = 0; row < height; row += count) {
    const std::int64_t place = (top + row) % last.places;
    const std::int64_t line = (top + row) / last.places;
    const std::int64_t plane = line / middle.places;
    const std::uint8_t* const image = image_ + plane / outer.places * batchStride_;
    count = std::min(last.places - place, height - row);
    for (std::int64_t i = 0, z = outer.cell(plane % outer.places, 0); i < outer.taps; ++i, z += outer.dilation) {
      for (std::int64_t j = 0, y = middle.cell(line % middle.places, 0); j < middle.taps; ++j, y += middle.dilation) {
        f(outer.holds(z) && middle.holds(y) ? image + z * outer.step + y * middle.step : nullptr,
          (i * middle.taps + j) * last.taps, row, place, count);
      }
    }
  }
}

void WindowCodes::copy(std::uint8_t* to, std::int64_t stride, std::int64_t top, std::int64_t height, std::int64_t first,
                       std::int64_t count) const {
  const WindowAxis last = axes_[2];
  const bool tapsAdjoin = count == channels_ && last.dilation == 1;
  const std::int64_t run = last.taps * count;
  forEachLine(
      top, height, [&, last, end = end_](const std::uint8_t* line, auto tap, auto row, auto place, auto places) {
        std::uint8_t* target = to + row * stride + tap * count;
        for (std::int64_t cell = last.cell(place, 0); places > 0; --places, cell += last.stride, target += stride) {
          if (line != nullptr && tapsAdjoin && cell >= 0 && cell + last.taps <= last.length) {
            const std::uint8_t* const from = line + cell * count;
            // A copy of a fixed length is two instructions. What it writes in excess is written again by the next line.
            run <= kOverrun&& end - from >= kOverrun ? std::memcpy(target, from, kOverrun)
                                                     : std::memcpy(target, from, run);
            continue;
          }
          for (std::int64_t i = 0, at = cell; i < last.taps; ++i, at += last.dilation)
            std::memcpy(target + i * count,
                        line != nullptr && last.holds(at) ? line + at * last.step + first : padding_.data(), count);
        }
      });
}

void WindowCodes::point(const std::uint8_t** to, std::int64_t top, std::int64_t height) const {
  const WindowAxis last = axes_[2];
  const std::int64_t taps = axes_[0].taps * axes_[1].taps * last.taps;
  const std::uint8_t* const padding = padding_.data();
  forEachLine(top, height, [&, last](const std::uint8_t* line, auto tap, auto row, auto place, auto places) {
    for (std::int64_t i = 0; i < last.taps; ++i) {
      for (std::int64_t j = 0, cell = last.cell(place, i); j < places; ++j, cell += last.stride)
        to[(row + j) * taps + tap + i] = line != nullptr && last.holds(cell) ? line + cell * last.step : padding;
    }
  });
}

}  // namespace tenon::cpu
