// Every op and layer, with each of its options.

#include "check.hpp"

using namespace tenon;

namespace {

void elementwise() {
  const Tensor seven = full({}, 7);
  const Tensor two = full({}, 2);
  is(stack({negative(two), abs(two),        sign(two),          floor(two),    ceil(two),    round(two),
            sqrt(two),     rsqrt(two),      reciprocal(two),    exp(two),      expm1(two),   log(two),
            log1p(two),    sin(two),        cos(two),           tanh(two),     erf(two),     isnan(two),
            isinf(two),    logicalNot(two), bitwiseInvert(two), relu(two),     sigmoid(two), hardSwish(two),
            silu(two),     gelu(two),       geluTanh(two),      softplus(two), mish(two)}),
     {-2,    2,      1, 2, 2, 2,  1.4142, 0.7071, 0.5,    7.3891, 6.3891, 0.6931, 1.0986, 0.9093, -0.4161,
      0.964, 0.9953, 0, 0, 0, -3, 2,      0.8808, 1.6667, 1.7616, 1.9545, 1.9546, 2.1269, 1.944});
  is(stack({add(seven, 2),
            subtract(seven, 2),
            multiply(seven, 2),
            divide(seven, 2),
            floorDivide(seven, 2),
            remainder(seven, 2),
            pow(seven, 2),
            minimum(seven, 2),
            maximum(seven, 2),
            equal(seven, 2),
            notEqual(seven, 2),
            less(seven, 2),
            lessEqual(seven, 2),
            greater(seven, 2),
            greaterEqual(seven, 2),
            logicalAnd(seven, 2),
            logicalOr(seven, 2),
            logicalXor(seven, 2),
            bitwiseAnd(seven, 2),
            bitwiseOr(seven, 2),
            bitwiseXor(seven, 2),
            bitwiseLeftShift(seven, 2),
            bitwiseRightShift(seven, 2)}),
     {9, 5, 14, 3.5, 3, 1, 49, 2, 7, 0, 1, 0, 0, 1, 1, 1, 1, 0, 2, 7, 5, 28, 1});
  is(stack({seven + two, 1 - seven, seven * 2, seven / 2, seven % 2, seven & 2, seven | 8, seven ^ 2, -two, ~two}),
     {9, -6, 14, 3.5, 1, 2, 15, 5, -2, -3});
  is(stack({seven == 2, seven != 2, seven < 2, seven <= 2, seven > 2, seven >= 2}), {0, 1, 0, 0, 1, 1});
  is(stack({leakyRelu(-two, 0.5), prelu(-two, seven), elu(-two, 2), hardSigmoid(two, 0.1, 0.2)}),
     {-1, -14, -1.7293, 0.4});
  is(where(seven > 2, clip(seven, two, 5), 0), 5);

  Tensor y = zeros({});
  add(Operand(two), Scalar(1.5), Out(y));
  axpby(2, two, 2, y);
  y += 1, y -= 2, y *= 3, y /= 5;
  is(y, 6);
}

void others() {
  const Tensor x = tensor({{1.0, 4.0}, {3.0, 2.0}});
  is(stack({sum(x), prod(x), mean(x), min(x), max(x), logsumexp(x), any(x), all(x)}),
     {10, 24, 2.5, 1, 4, 4.4402, 1, 1});
  is(sum(x, {.axes = {0, 1}, .keepDims = true}) + var(x, {.axes = 0, .correction = 1}), {{12, 12}});
  is(tenon::std(x, {.axes = Axes{1}, .keepDims = false}), {1.5, 0.5});
  is(argmin(x) + argmax(x, {.axis = 1, .keepDims = true}), {{1}, {0}});
  is(cumulativeSum(x, 0)[1], {4, 6});
  is(sort(x, {.axis = 1, .descending = true}) + argsort(x), {{4, 2}, {4, 2}});
  const auto [values, indices] = topk(x, 1, {.axis = 0, .largest = false});
  is(values, {{1, 2}});
  is(take(x, indices[0], 1) + takeAlongAxis(x, indices, 0), {{2, 6}, {4, 4}});
  is(scatter(x, indices, values * 0, 0) + scatterAdd(x, indices, values, 0), {{2, 8}, {6, 4}});
  is(concat({split(x, 2, 1)[1], splitSizes(x, {1, 1}, 1)[0]}, 1), {{4, 1}, {2, 3}});
  is(tile(tril(x, -1) + triu(x, 1), {1, 2})[0], {0, 4, 0, 4});
  is(pad(x[0], {PadWidth{.before = 1, .after = 0}}, {.mode = PadMode::Constant, .value = 9}), {9, 1, 4});
  is(pad(x[0], {{1, 0}}, {PadMode::Reflect}) + pad(x[0], {{0, 1}}, {PadMode::Edge}), {5, 5, 8});
  is(matmul(x, x[0]) + linear(x[0], x, {.bias = x[1], .activation = Activation::None}), {37, 24});
  is(softmax(x, 0)[0] + logSoftmax(x)[1], {-0.1941, -0.4325});
  is(layerNorm(x[0], {.weight = x[0], .bias = x[1], .epsilon = 0, .axis = 0}) + rmsNorm(x[0]), {2.343, 7.372});

  Generator random(0, 0);
  check(random.seed() == 0 && random.uniform({2}, 1, 2).size() == 2 && random.position() == 1);
  is(Generator(random).normal({1}, 3, 0) + random.integers({1}, 5, 6, {.dtype = DType::Int8}), {8});
}

void layers() {
  const Tensor x = tensor({{{1.0, -2.0, 3.0, 4.0}}});
  const Tensor pair = ones({1, 1, 2});
  const Tensor one = ones({1});
  is(conv(x, pair,
          {.bias = one,
           .stride = 2,
           .padding = Padding::uneven(1, 0),
           .dilation = 1,
           .groups = 1,
           .activation = Activation::Relu})[0][0],
     {2, 2});
  is(conv(x, pair, {.padding = Padding::same()})[0][0], {-1, 1, 7, 4});
  is(convTranspose(pair, pair,
                   {.bias = one, .stride = 2, .padding = 1, .dilation = 1, .groups = 1, .outputPadding = 1})[0][0],
     {2, 2, 2});
  std::vector<Tensor> activated;
  for (const Activation activation :
       {Activation::Gelu, Activation::GeluTanh, Activation::Silu, Activation::Sigmoid, Activation::Tanh})
    activated.push_back(conv(pair, pair, {.activation = activation}).squeeze());
  is(stack(activated), {1.9545, 1.9546, 1.7616, 0.8808, 0.9640});

  is(maxPool(x, 3, {.stride = PerAxis{3}, .dilation = 1, .ceilMode = true})[0][0], {3, 4});
  is(averagePool(x, 2, {.padding = {1}, .countIncludePad = false})[0][0], {1, 0.5, 4});
  is(adaptiveMaxPool(x, 1) + adaptiveAveragePool(x, 1) + interpolate(x, 1, {.mode = Interpolation::Nearest}),
     {{{6.5}}});
  is((interpolate(x, 2, {Interpolation::Linear}) + interpolate(x, 2, {Interpolation::LinearAligned}))[0][0],
     {0.5, 7.5});
  is(batchNorm(x, one, one * 4, {.weight = one * 2, .bias = one, .epsilon = 0}), {{{1, -2, 3, 4}}});
  is((instanceNorm(x) + groupNorm(x, 1))[0][0][0], -0.4364);
}

void recurrent() {
  const Tensor x = full({1, 1, 1}, 0.5);
  std::vector<Tensor> outputs;
  for (const Cell cell : {Cell::Lstm, Cell::Gru, Cell::GruResetBefore, Cell::Tanh, Cell::Relu}) {
    const Tensor w = ones({gateCount(cell), 1});
    outputs.push_back(Rnn(cell, {RnnWeights{.input = w, .recurrent = w}})(x).output.squeeze());
  }
  is(stack(outputs), {0.1743, 0.1745, 0.1745, 0.4621, 0.5});

  const FlatRnn flat{.cell = Cell::Relu, .features = 1, .units = 1, .directions = 2};
  const Rnn both(Cell::Relu, flat.split(ones({flat.size()})),
                 {.direction = Direction::Both, .order = SequenceOrder::BatchTimeFeatures});
  const auto [output, state] =
      both(x, {.state = RnnState{.hidden = ones({2, 1, 1})}, .lengths = std::vector<std::int64_t>{1}});
  is(output, {{{3.5, 3.5}}});
  check(!state.cell);

  const RnnWeights keras = rnnWeightsFromKeras(Cell::Relu, x[0], x[0], x[0][0]);
  is(keras.inputBias.value(), {0.5});
  const Rnn backward(Cell::Relu, rnnWeightsFromOnnx(Cell::Relu, x, x, ones({1, 2})),
                     {Direction::Backward, SequenceOrder::BatchFeaturesTime});
  const Rnn forward(Cell::Relu, {{x[0], x[0], std::nullopt, x[0][0]}},
                    {Direction::Forward, SequenceOrder::TimeBatchFeatures});
  is(backward.finalState(x).hidden + forward(x).state.hidden, {{{3}}});
}

}  // namespace

int main() try {
  elementwise();
  others();
  layers();
  recurrent();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
