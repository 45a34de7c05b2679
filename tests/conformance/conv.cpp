#include <future>

#include "support/layer_cases.hpp"

namespace tenon::test {
namespace {

TEST_CASE("convolutions give PyTorch's values", "[layers][conv]") {
  const bool isTransposed = GENERATE(false, true);
  const DType dtype = GENERATE(from_range(kFloats));
  const int index = GENERATE(range(0, LayerCase::kCount));
  CAPTURE(isTransposed, dtype, index);
  const LayerCase c(isTransposed ? "convTranspose" : "conv", index, dtype);
  const Padding padding = c.number(5) != 0 ? Padding::same() : Padding::uneven(c.list(2), c.list(3));
  const auto activation = static_cast<Activation>(c.number(7));
  c.expectOfImage([&](const Tensor& x) {
    return isTransposed
               ? convTranspose(x, c["weight"],
                               {c.find("bias"), c.list(0), padding, c.list(1), c.number(6), activation, c.list(4)})
               : conv(x, c["weight"], {c.find("bias"), c.list(0), padding, c.list(1), c.number(6), activation});
  });
}

TEST_CASE("convolutions of a network's sizes agree with the reference", "[layers][conv]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const auto [shape, filters, stride, groups] =
      GENERATE(table<Shape, Shape, int, int>({{{3, 16, 20}, {24, 16, 3}, 1, 1},
                                              {{2, 32, 9, 8}, {32, 32, 3, 3}, 2, 1},
                                              {{1, 16, 8, 8}, {16, 1, 3, 3}, 1, 16},
                                              {{1, 8, 3, 4, 5}, {16, 8, 1, 3, 3}, 1, 1}}));
  const Tensor x = sample(shape, dtype, 1);
  x.view({-1})[5].fill(kNan);
  const Tensor weight = sample(filters, dtype, 0.2);
  for (const Inputs& inputs :
       {Inputs{x, weight, sample({filters[0]}, dtype)},
        Inputs{channelsLast(x), channelsLast(weight), arranged(sample({filters[0]}, dtype), Arrangement::Stepped)}}) {
    CAPTURE(dtype, shape, inputs[0].strides());
    const auto forward = [&](const Inputs& in) {
      return conv(in[0], in[1], {in[2], stride, 1, 1, groups, Activation::Relu});
    };
    expectAsReference(inputs, forward, 8);
    const Tensor y = forward(inputs);
    expectAsReference(
        {where(isnan(y), 0, y), inputs[1], sample({shape[1]}, dtype)},
        [&](const Inputs& in) { return convTranspose(in[0], in[1], {in[2], stride, 1, 1, groups}); }, 8);
  }
}

TEST_CASE("a few places, and frozen weights, give the same convolution", "[layers][conv]") {
  const int length = GENERATE(4, 7, 40);
  const int channels = GENERATE(1, 19);
  const bool channelsLast = GENERATE(false, true);
  CAPTURE(length, channels, channelsLast);
  const auto laidOut = [&](const Tensor& x) { return channelsLast ? x.transpose().clone().transpose() : x; };
  Tensor weight = laidOut(sample({21, channels, 3}, Float32, 1));
  weight.freeze();
  for (int call = 0; call < 2; ++call) {
    expectAsReference(
        {laidOut(sample({1, channels, length}, Float32, 1)), weight, sample({21})},
        [](const Inputs& x) { return conv(x[0], x[1], {x[2], 2, 2, 2, 1, Activation::Relu}); }, 10);
  }
}

TEST_CASE("conv pads unevenly, and does not flip its kernel", "[layers][conv][hard]") {
  const Tensor x = make({{{1, 2, 3, 4}}});
  const Tensor pair = make({{{1, 10}}});
  const Tensor bias = make({100});
  expectValues(conv(x, pair, {.bias = bias, .padding = Padding::same()}), {{{121, 132, 143, 104}}});
  expectValues(conv(x, pair, {.bias = bias, .padding = Padding::uneven(1, 0)}), {{{110, 121, 132, 143}}});
  expectValues(conv(x, make({{{1, 10, 100}}}), {.stride = 2, .padding = Padding::uneven(0, 1)}), {{{321, 43}}});
  expectValues(conv(x, pair, {.padding = Padding::same(), .dilation = 3}), {{{30, 41, 2, 3}}});
}

TEST_CASE("a convolution with one window gives the first result of one with more", "[layers][conv]") {
  const bool channelsLast = GENERATE(false, true);
  const int before = GENERATE(0, 1, 3);
  const auto image = [&](const Shape& shape) {
    const Tensor x = sample(shape, Float64);
    return channelsLast ? x.transpose(1, 3).clone().transpose(1, 3) : x;
  };
  const Tensor x = image({2, 3, 2, 4});
  const Tensor weight = image({5, 3, 3, 3});
  const Tensor bias = sample({5}, Float64);
  const auto convolved = [&](int stride) {
    return conv(x, weight, {bias, stride, Padding::uneven(before, 2), 1, 1, Activation::Relu});
  };
  expectClose(convolved(9), convolved(1).slice(2, {0, 1}).slice(3, {0, 1}), 1e-13);
}

TEST_CASE("threads convolve different shapes with one kernel", "[layers][conv][hard][large]") {
  const Tensor kernel = ones({1, 1, 3, 3}, like());
  const auto countRight = [&](std::int64_t t) {
    const Tensor x = full({t, 1, 8 + t, 8 + t}, t, like());
    const Tensor expected = full({t, 1, 6 + t, 6 + t}, 9 * t, {Float32, "cpu"});
    int right = 0;
    for (int i = 0; i < 1000; ++i) right += allClose(conv(x, kernel).to("cpu"), expected, {1e-5, 1e-5}) ? 1 : 0;
    return right;
  };
  std::vector<std::future<int>> threads;
  for (std::int64_t t = 1; t <= 4; ++t) threads.push_back(std::async(std::launch::async, countRight, t));
  for (auto& thread : threads) CHECK(thread.get() == 1000);
}

TEST_CASE("conv takes an empty batch, and no channels", "[layers][conv]") {
  CHECK(conv(sample({0, 2, 5}), sample({3, 2, 2})).shape() == Shape{0, 3, 4});
  CHECK(convTranspose(sample({0, 2, 5}), sample({2, 3, 2})).shape() == Shape{0, 3, 6});
  expectValues(conv(sample({1, 0, 3}), sample({2, 0, 2}), {.bias = make({-1, 2}), .activation = Activation::Relu}),
               {{{0, 0}, {2, 2}}});
}

TEST_CASE("conv and pooling take more than 2^31 elements", "[layers][large]") {
  constexpr std::int64_t kSide = 1 << 10;
  constexpr std::int64_t kRows = (1 << 21) + 1;
  Tensor x({1, 1, kRows, kSide}, Float16, device());
  try {
    x.fill(0);
  } catch (const OutOfMemoryError& error) {  // A Vulkan driver may allow no more than 4 GiB in one allocation.
    SKIP(error.what());
  }
  x.at({0, 0, -1}).fill(3);
  const Dims stride{kRows / 2, kSide / 2};
  expectValues(conv(x, ones({1, 1, 1, 2}, like(Float16)), {.stride = stride})[0][0], {{0, 0}, {0, 0}, {6, 6}});
  expectValues(maxPool(x, {1, 2}, {.stride = stride})[0][0], {{0, 0}, {0, 0}, {3, 3}});
  x = {};
  releaseCachedMemory(device());
}

TEST_CASE("a convolution's errors name the values", "[layers][conv]") {
  const Tensor x = sample({1, 4, 9});
  expectError(ErrorCode::Shape, {"conv", "[1, 4, 9]", "[4, 3, 2]"}, [&] { return conv(x, sample({4, 3, 2})); });
  expectError(ErrorCode::Shape, {"3 groups", "4 channels"}, [&] { return conv(x, sample({3, 1, 2}), {.groups = 3}); });
  expectError(ErrorCode::Shape, {"2 groups", "3 outputs"}, [&] { return conv(x, sample({3, 2, 2}), {.groups = 2}); });
  expectError(ErrorCode::Shape, {"kernel of [10]", "length of [9]"}, [&] { return conv(x, sample({1, 4, 10})); });
  expectError(ErrorCode::Shape, {"[2]", "3 outputs"}, [&] { return conv(x, sample({3, 4, 2}), {sample({2})}); });
  expectError(ErrorCode::Shape, {"stride", "[1, 2]"}, [&] { return conv(x, sample({3, 4, 2}), {.stride = {1, 2}}); });
  expectError(ErrorCode::Value, {"dilation", "[0]"}, [&] { return conv(x, sample({3, 4, 2}), {.dilation = 0}); });
  expectError(ErrorCode::Value, {"convTranspose", "output padding [2]"},
              [&] { return convTranspose(x, sample({4, 3, 2}), {.stride = 2, .outputPadding = 2}); });
  expectError(ErrorCode::Shape, {"padding [5]"}, [&] { return convTranspose(x, sample({4, 3, 2}), {.padding = 5}); });
}

}  // namespace
}  // namespace tenon::test
