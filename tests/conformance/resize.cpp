#include <tenon/kernels/resize.hpp>

#include "support/layer_cases.hpp"

namespace tenon::test {
namespace {

/// `count` taps around each result's place, with weights that differ for every one. A count of 0 copies the nearest.
kernels::ResizeTaps resizeTaps(std::int64_t from, std::int64_t to, std::int64_t count, const TensorOptions& options) {
  const TensorOptions integers{Int64, options.device};
  const Tensor taps = arange(std::max<std::int64_t>(count, 1), integers).unsqueeze(1);
  const Tensor results = arange(to, integers);
  const Tensor places = clip(floorDivide(results * from, to) + taps - count / 2, 0, from - 1);
  if (count == 0) return {places};
  return {places, ((results * 3 + taps * 5) % 8 - 2).to(options.dtype.value()) / 8};
}

TEST_CASE("resizing by tables agrees with its composition", "[layers][resize]") {
  const DType dtype = GENERATE(UInt8, Float16, Float32, Float64);
  const std::int64_t count = GENERATE(0, 2, 3, 4);
  const auto [from, to] = GENERATE(table<Shape, Shape>({{{2, 19, 20, 21}, {2, 19, 41, 50}},
                                                        {{2, 3, 30, 70}, {2, 3, 11, 23}},
                                                        {{1, 3, 9, 18}, {1, 3, 20, 37}},
                                                        {{2, 2, 2, 3}, {2, 2, 5, 2}},
                                                        {{1, 40, 25}, {1, 40, 99}},
                                                        {{2, 3, 4, 5}, {3, 3, 7, 5}},
                                                        {{1, 2, 3, 4, 5}, {1, 2, 6, 7, 9}}}));
  const auto resize = [&](const Tensor& x) {
    const TensorOptions weights{dtype == Float64 ? Float64 : Float32, x.device()};
    std::vector<kernels::ResizedAxis> axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (from[axis] != to[axis]) axes.push_back({axis, resizeTaps(from[axis], to[axis], count, weights)});
    }
    return kernels::resize(x, axes);
  };
  CAPTURE(dtype, count, from, to);
  // Small whole numbers and weights in eighths give exact sums.
  const Tensor x = sample(from, Int8, 1).to(dtype);
  const Tensor expected = resize(onReference(x));
  expectSame(resize(x), expected);
  expectSame(resize(x.transpose(1, -1).contiguous().transpose(1, -1)), expected);
  expectSame(resize(channelsLast(x)), expected);
}

}  // namespace
}  // namespace tenon::test
