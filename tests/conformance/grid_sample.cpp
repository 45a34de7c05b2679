#include "support/layer_cases.hpp"

namespace tenon::test {
namespace {

std::vector<GridSampleOptions> allGridOptions() {
  std::vector<GridSampleOptions> all;
  for (const GridMode mode : {GridMode::Nearest, GridMode::Linear, GridMode::Cubic}) {
    for (const GridPadding padding : {GridPadding::Zeros, GridPadding::Border, GridPadding::Reflection})
      all.insert(all.end(), {{mode, padding, false}, {mode, padding, true}});
  }
  return all;
}

TEST_CASE("sampling a grid gives PyTorch's values", "[layers][gridSample]") {
  for (std::int64_t index = 0; const GridSampleOptions& options : allGridOptions()) {
    CAPTURE(index);
    for (const Tensor& x : {stored("grid/x"), channelsLast(stored("grid/x"))})
      expectClose(gridSample(x, stored("grid/points"), options), stored("grid/samples")[index], 2e-5);
    ++index;
  }
}

TEST_CASE("sampling a grid agrees with the reference in every rank, dtype and layout", "[layers][gridSample]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const auto [image, grid] =
      GENERATE(std::pair(Shape{2, 11, 9}, Shape{2, 300, 1}), std::pair(Shape{1, 1, 1, 4}, Shape{1, 3, 2, 2}),
               std::pair(Shape{2, 3, 4, 2, 5}, Shape{2, 2, 3, 2, 3}));
  const Tensor x = sample(image, dtype);
  for (const GridSampleOptions& options : allGridOptions()) {
    CAPTURE(dtype, image, options.mode, options.padding, options.alignCorners);
    for (const Tensor& input : {arranged(x, Arrangement::Negative), channelsLast(x)})
      expectAsReference(
          {input, sample(grid, dtype, 2)}, [&](const Inputs& in) { return gridSample(in[0], in[1], options); }, 8);
  }
}

TEST_CASE("a point that is not finite gives 0, and padding hides NaN", "[layers][gridSample]") {
  const Tensor x = make({{{kNan, 2, 4}}});
  expectValues(gridSample(x, make({{{kNan}, {-kInf}, {1e30}, {1}}})), {{{0, 0, 0, 2}}}, 1e-6);
  expectValues(gridSample(x, make({{{kNan}, {1e30}}}), {.padding = GridPadding::Border}), {{{0, 4}}});
  expectError(ErrorCode::Shape, {"gridSample", "[1, 1, 2]"}, [&] { return gridSample(x, sample({1, 1, 2})); });
}

}  // namespace
}  // namespace tenon::test
