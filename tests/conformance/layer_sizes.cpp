// Products and convolutions at the sizes where tuned kernels change their tiles, blocks and algorithms. The values are
// -1, 0 and 1, so that every order of a sum, in any precision, gives the same.

#include <random>

#include <tenon/backend/run_scope.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

class Draws {
 public:
  explicit Draws(int seed) : engine_(static_cast<unsigned>(seed)) {}

  template <class T = std::int64_t>
  T from(std::initializer_list<std::type_identity_t<T>> choices) {
    return choices.begin()[engine_() % choices.size()];
  }
  bool coin() { return from({0, 1}) == 1; }
  DType dtype() { return from<DType>({Float32, Float32, Float32, Float16, BFloat16}); }
  Activation activation() { return from<Activation>({Activation::None, Activation::Relu, Activation::Relu6}); }
  backend::RunSettings settings() {
    return {from<int>({1, 3}), coin() ? backend::MathMode::BFloat16 : backend::MathMode::Float32};
  }

 private:
  std::mt19937 engine_;
};

Tensor signs(const Shape& shape, DType dtype) { return round(sample(shape, Float32, 1)).to(dtype); }

TEST_CASE("products of any extents agree with the reference", "[matmul]") {
  const int seed = GENERATE(range(0, 200));
  Draws draw(seed);
  const bool isGemmDType = seed < 150;
  const DType dtype = isGemmDType ? draw.dtype() : Float64;
  const std::int64_t batch = draw.from({1, 1, 3});
  const std::int64_t m = isGemmDType ? draw.from({1, 2, 4, 7, 8, 13, 33, 150}) : draw.from({1, 1, 5});
  const std::int64_t k = draw.from({1, 3, 16, 31, 64, 257, 530});
  const std::int64_t n = draw.from({1, 3, 15, 16, 40, 64, 97, m < 20 ? 600 : 130});
  const auto laidOut = [&](const Tensor& x) { return draw.coin() ? arranged(x, Arrangement::Transposed) : x; };
  const Tensor a = laidOut(signs({batch, m, k}, dtype));
  Tensor b = laidOut(signs({batch, k, n}, dtype));
  if (draw.coin()) b.freeze();
  const Activation activation = draw.activation();
  const backend::RunScope scope(draw.settings());
  CAPTURE(seed, dtype, a.shape(), a.strides(), b.shape(), b.strides());
  expectAsReference({a, b}, [](const Inputs& in) { return matmul(in[0], in[1]); });
  expectAsReference({a, b[0].transpose(), signs({n}, dtype)},
                    [&](const Inputs& in) { return linear(in[0], in[1], {in[2], activation}); });
}

TEST_CASE("convolutions of any extents agree with the reference", "[layers][conv]") {
  const int seed = GENERATE(range(0, 200));
  Draws draw(seed);
  const DType dtype = draw.dtype();
  const bool isTransposed = draw.from({0, 0, 0, 1}) == 1;
  const std::int64_t rank = draw.from({1, 2, 2, 2, 3});
  const bool isDepthwise = draw.from({0, 0, 1}) == 1;
  const std::int64_t groups = isDepthwise ? draw.from({3, 16, 40, 72}) : draw.from({1, 1, 1, 2});
  const std::int64_t channels = isDepthwise ? 1 : draw.from({1, 3, 8, 20, 32});
  const std::int64_t features = isDepthwise ? draw.from({1, 1, 1, 2}) : draw.from({1, 5, 16, 32, 70});
  const std::int64_t taps = rank == 3 ? draw.from({1, 2, 3}) : draw.from({1, 2, 3, 3, 5, isDepthwise ? 7 : 4});
  const std::int64_t stride = draw.from({1, 1, 2, 3});
  const std::int64_t dilation = draw.from({1, 1, 1, 2});
  const std::int64_t padding = draw.from({0, taps / 2});
  Shape image{draw.from({1, 2}), groups * channels};
  Shape filters = isTransposed ? Shape{groups * channels, features} : Shape{groups * features, channels};
  for (int axis = 0; axis < rank; ++axis) {
    image.append((taps - 1) * dilation + draw.from({1, 2, rank < 3 ? 7 : 3, rank == 1 ? 200 : 14 / (rank - 1)}));
    filters.append(taps);
  }
  const auto laidOut = [&](const Tensor& x) { return draw.coin() ? channelsLast(x) : x; };
  const Inputs inputs{laidOut(signs(image, dtype)), laidOut(signs(filters, dtype)), signs({groups * features}, dtype)};
  const Activation activation = draw.activation();
  const backend::RunScope scope(draw.settings());
  CAPTURE(seed, dtype, isTransposed, image, filters, stride, dilation, padding, groups, inputs[0].strides());
  expectAsReference(
      inputs,
      [&](const Inputs& in) {
        return isTransposed ? convTranspose(in[0], in[1], {in[2], stride, padding, dilation, groups, activation})
                            : conv(in[0], in[1], {in[2], stride, padding, dilation, groups, activation});
      },
      4);
}

TEST_CASE("wide 3x3 convolutions agree with the reference, with an infinity too", "[layers][conv]") {
  const auto [image, outputs, padding] = GENERATE(table<Shape, int, int>(
      {{{1, 32, 9, 11}, 32, 1}, {{2, 48, 10, 8}, 80, 0}, {{1, 272, 7, 7}, 48, 1}, {{1, 32, 30, 23}, 144, 2}}));
  const Activation activation = GENERATE(Activation::None, Activation::Relu, Activation::HardSwish);
  CAPTURE(image, activation);
  const Tensor x = channelsLast(signs(image, Float32));
  const Inputs inputs{x, signs({outputs, image[1], 3, 3}, Float32), signs({outputs}, Float32)};
  const auto layer = [&](const Inputs& in) { return conv(in[0], in[1], {in[2], 1, padding, 1, 1, activation}); };
  expectAsReference(inputs, layer, 8);
  x[0][1][2][3].fill(kInf);
  expectAsReference(inputs, layer, 8);
}

TEST_CASE("wide convolutions of any taps agree with the reference, with an infinity too", "[layers][conv]") {
  const auto [image, filters, dilation, padding] = GENERATE(table<Shape, Shape, int, int>({
      {{1, 32, 301}, {32, 32, 3}, 1, 1},
      {{2, 16, 130}, {40, 16, 4}, 3, 0},
      {{1, 19, 410}, {33, 19, 5}, 2, 4},
      {{1, 100, 140}, {48, 100, 7}, 12, 36},
      {{1, 16, 120}, {150, 16, 11}, 1, 9},
      {{2, 16, 7, 16}, {32, 16, 5, 5}, 1, 2},
      {{1, 24, 9, 17}, {32, 24, 3, 3}, 2, 2},
      {{1, 16, 3, 4, 10}, {32, 16, 2, 1, 3}, 1, 1},
  }));
  const backend::RunScope scope({GENERATE(1, 3)});
  CAPTURE(image, filters);
  const Tensor x = channelsLast(signs(image, Float32));
  const Inputs inputs{x, signs(filters, Float32), signs({filters[0]}, Float32)};
  const auto layer = [&](const Inputs& in) {
    return conv(in[0], in[1], {in[2], 1, padding, dilation, 1, Activation::Relu});
  };
  expectAsReference(inputs, layer, 8);
  x[0][1][2].fill(kInf);
  expectAsReference(inputs, layer, 8);
}

TEST_CASE("narrow groups agree with the reference, and keep a NaN to themselves", "[layers][conv]") {
  const int width = GENERATE(2, 4, 8);
  const int groups = GENERATE(3, 8);
  const auto [lengths, stride] = GENERATE(table<Shape, int>({{{23}, 1}, {{7, 5}, 2}, {{3, 4, 3}, 1}}));
  const DType dtype = GENERATE(Float32, Float16);
  Shape image{2, width * groups};
  Shape filters{width * groups, width};
  for (const std::int64_t length : lengths) image.append(length), filters.append(3);
  CAPTURE(image, width, dtype);
  const Tensor x = signs(image, dtype);
  if (dtype == Float32 || x.device().isHost()) x[0][width][1].fill(kNan);  // cuDNN merges narrow 16-bit groups.
  for (const Tensor& laidOut : {x, channelsLast(x)}) {
    expectAsReference(
        {laidOut, signs(filters, dtype), signs({filters[0]}, dtype)},
        [&](const Inputs& in) { return conv(in[0], in[1], {in[2], stride, 1, 1, groups, Activation::Relu}); }, 8);
  }
}

TEST_CASE("a network's 16-bit layers agree with the reference, with any epilogue", "[layers][conv]") {
  const auto [image, filters, stride, groups] = GENERATE(table<Shape, Shape, int, int>({
      {{2, 3, 21, 18}, {16, 3, 3, 3}, 2, 1},
      {{1, 3, 20, 20}, {72, 3, 7, 7}, 2, 1},
      {{1, 24, 12, 14}, {40, 24, 2, 2}, 2, 1},
      {{2, 16, 9, 11}, {136, 16, 3, 3}, 1, 1},
      {{1, 8, 150}, {8, 8, 5}, 1, 1},
      {{1, 8, 130, 140}, {104, 8, 1, 1}, 1, 1},
      {{2, 12, 9, 10}, {12, 1, 7, 7}, 1, 12},
      {{1, 20, 11, 9}, {20, 1, 5, 5}, 2, 20},
      {{1, 8, 33}, {8, 1, 3}, 1, 8},
  }));
  const DType dtype = image[1] % 3 == 0 ? Float16 : BFloat16;
  CAPTURE(image, filters);
  const auto layer = [&](const Inputs& in) {
    return conv(in[0], in[1], {in[2], stride, (filters[2] - 1) / 2, 1, groups});
  };
  const Inputs inputs{channelsLast(signs(image, dtype)), channelsLast(signs(filters, dtype)),
                      signs({filters[0]}, dtype)};
  const Tensor sums = layer({onReference(inputs[0]), onReference(inputs[1]), onReference(inputs[2])});
  const Tensor residual = channelsLast(signs(sums.shape(), dtype));
  const auto block = compile([&](const Tensor& x) { return hardSwish(layer({x, inputs[1], inputs[2]}) + residual); });
  expectSame(layer(inputs), sums);
  expectClose(block(inputs[0]), hardSwish(sums + onReference(residual)), toleranceOf(dtype));
}

TEST_CASE("a large depthwise convolution agrees with its small parts", "[layers][conv]") {
  const auto [taps, stride] = GENERATE(table<int, int>({{3, 1}, {5, 2}, {7, 1}}));
  const DType dtype = taps == 3 ? Float32 : Float16;
  const Tensor x = channelsLast(signs({1, 64, 19, 21}, dtype));
  const Tensor weight = signs({64, 1, taps, taps}, dtype);
  const ConvOptions options{signs({64}, dtype), stride, taps / 2, 1, 64, Activation::Relu};
  const Tensor many = conv(channelsLast(x.expand({80, 64, 19, 21})), weight, options);
  CHECK(all(many == conv(x, weight, options)).item<bool>());
}

TEST_CASE("a large 16-bit product keeps each activation's values, at infinity and NaN too", "[matmul][large][tiles]") {
  const DType dtype = GENERATE(Float16, BFloat16);
  const auto activation = static_cast<Activation>(GENERATE(range(0, 9)));
  CAPTURE(dtype, activation);
  const Tensor bias = linspace(-9, 9, 256, like(dtype));
  bias.slice(0, {0, 3}).copyCast(make({-kInf, kInf, kNan}));
  const int depth = GENERATE(200, 456);
  const Tensor x = signs({1, depth}, dtype) / 16;
  const Tensor weight = signs({256, depth}, dtype);
  const Tensor all = linear(x.expand({8500, depth}).clone(), weight, {bias, activation});
  const auto wide = [](const Tensor& narrow) { return onReference(narrow).to(Float64); };
  const Tensor expected = linear(wide(x), wide(weight), {wide(bias), activation})[0].to(dtype);
  // A backend may round the sums before the activation too.
  for (const int row : {0, 77, 8499}) expectClose(all[row], expected, 2 * toleranceOf(dtype));
}

TEST_CASE("each row of a large 16-bit product has its own values and residual", "[matmul][large][tiles]") {
  const auto [rows, depth, outputs] = GENERATE(table<int, int, int>(
      {{5000, 264, 1376}, {1100, 520, 2080}, {60000, 16, 24}, {9000, 104, 424}, {700, 256, 1000}, {300, 904, 600}}));
  const Tensor x = signs({rows, depth}, Float16);
  const Tensor weight = signs({outputs, depth}, Float16);
  const Tensor residual = signs({rows, outputs}, Float16);
  const Tensor all = compile([&](const Tensor& in) { return clip(linear(in, weight) + residual, 0, 6); })(x);
  const auto some = [](const Tensor& matrix) { return onReference(matrix.slice(0, {.start = 3, .step = 157})); };
  expectSame(some(all), clip(linear(some(x), onReference(weight)) + some(residual), 0, 6));
}

TEST_CASE("a long transposed convolution agrees with the reference", "[layers][conv]") {
  const auto [taps, stride, dilation] = GENERATE(table<int, int, int>({{16, 8, 1}, {3, 5, 1}, {5, 2, 3}}));
  const backend::RunScope scope({GENERATE(1, 3)});
  CAPTURE(taps);
  const auto layer = [&](const Inputs& in) {
    return convTranspose(in[0], in[1], {in[2], stride, 4, dilation, 1, Activation::Relu, stride - 1});
  };
  const Tensor bias = signs({32}, Float32);
  expectAsReference({signs({1, 2, 50, 7}, Float32), signs({2, 32, taps, 4}, Float32), bias}, layer);
  expectAsReference({channelsLast(signs({2, 2, 3000}, Float32)), signs({2, 32, taps}, Float32), bias}, layer);
}

}  // namespace
}  // namespace tenon::test
