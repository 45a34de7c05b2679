// The rules of docs/exact.md. Its loops are written out here, and what it composes is compared with `cpu`.

#include <bit>

#include <tenon/format.hpp>

#include "conformance/op_list.hpp"
#include "support/layer_cases.hpp"
#include "support/transformer.hpp"

namespace tenon::test {
namespace {

constexpr std::array kExactWeights{Float32, Float16, BFloat16};

template <class F>
Tensor exactly(const F& call) {
  const ExactScope scope;
  return call();
}

void requireExactMode() {
  try {
    exactly([] { return abs(make({1})); });
  } catch (const UnsupportedError& error) {
    SKIP(error.what());
  }
}

/// Unlike `expectSame`, it tells 0 from -0.
void expectSameBits(const Tensor& actual, const Tensor& expected, Location where = Location::current()) {
  const auto bitsOf = [](const Tensor& x) {
    std::vector<std::int64_t> bits;
    for (const double value : x.to("reference", Float64).toVector<double>())
      bits.push_back(std::isnan(value) ? -1 : std::bit_cast<std::int64_t>(value));
    return bits;
  };
  expectSame(actual, expected, where);
  INFO("from line " << where.line());
  CHECK((bitsOf(actual) == bitsOf(expected)));
}

std::vector<float> floatsOf(const Tensor& x) { return x.to("reference", Float32).toVector<float>(); }

/// `factors(k)` gives the two of term `k`.
float specifiedDot(std::int64_t length, const std::function<std::pair<float, float>(std::int64_t)>& factors) {
  float total = 0;
  for (std::int64_t first = 0; first < length; first += 256) {
    float sum = 0;
    for (std::int64_t k = first; k < std::min(length, first + 256); ++k)
      sum = std::fma(factors(k).first, factors(k).second, sum);
    total += sum;
  }
  return total;
}

float specifiedSum(const std::vector<float>& terms) {
  std::vector<float> sums;
  for (std::size_t first = 0; first < terms.size(); first += 1024) {
    std::array<float, 32> lanes{};
    for (std::size_t i = first; i < std::min(terms.size(), first + 1024); ++i) lanes.at(i % 32) += terms[i];
    for (std::size_t half = 16; half > 0; half /= 2) {
      for (std::size_t i = 0; i < half; ++i) lanes.at(i) += lanes.at(i + half);
    }
    sums.push_back(lanes[0]);
  }
  return sums.size() == 1 ? sums[0] : specifiedSum(sums);
}

TEST_CASE("exact products add in the specified order", "[exact]") {
  requireExactMode();
  const DType dtype = GENERATE(from_range(kExactWeights));
  const Shape sizes = GENERATE(Shape{1, 1, 1}, Shape{1, 70, 700}, Shape{7, 33, 256}, Shape{3, 5, 257},
                               Shape{70, 67, 41}, Shape{2, 1, 3000});
  const std::int64_t rows = sizes[0];
  const std::int64_t columns = sizes[1];
  const std::int64_t depth = sizes[2];
  CAPTURE(dtype, sizes);
  const Tensor x = sample({rows, depth}, dtype);
  const Tensor weight = sample({columns, depth}, dtype);
  const Tensor bias = sample({columns}, dtype);
  const std::vector<float> a = floatsOf(x);
  const std::vector<float> b = floatsOf(weight);
  const std::vector<float> c = floatsOf(bias);
  std::vector<float> products;
  std::vector<float> layer;
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    products.push_back(specifiedDot(
        depth, [&](std::int64_t k) { return std::pair(a[i / columns * depth + k], b[i % columns * depth + k]); }));
    layer.push_back(std::max(0.0F, products.back() + c[i % columns]));
  }
  for (const Arrangement how : kWritable) {
    CAPTURE(how);
    expectSameBits(exactly([&] { return matmul(arranged(x, how), arranged(weight, how).transpose()); }),
                   tensor(products, {rows, columns}, like(dtype)));
    expectSameBits(exactly([&] { return linear(x, arranged(weight, how), {bias, Activation::Relu}); }),
                   tensor(layer, {rows, columns}, like(dtype)));
  }
}

TEST_CASE("exact convolutions add over the taps, and within each over the channels", "[exact]") {
  requireExactMode();
  struct Case {
    std::int64_t channels, outputs, groups, kernel, stride, dilation;
  };
  const DType dtype = GENERATE(from_range(kExactWeights));
  const Case c = GENERATE(Case{40, 36, 1, 3, 1, 1}, Case{3, 9, 1, 7, 2, 1}, Case{20, 20, 20, 3, 1, 2},
                          Case{6, 12, 6, 5, 2, 1}, Case{12, 18, 3, 2, 1, 1}, Case{300, 5, 1, 1, 1, 1});
  CAPTURE(dtype, c.channels, c.groups);
  constexpr std::int64_t kSide = 6;
  const std::int64_t each = c.channels / c.groups;
  const std::int64_t padding = c.kernel / 2;
  const std::int64_t side = (kSide + 2 * padding - c.dilation * (c.kernel - 1) - 1) / c.stride + 1;
  const Tensor x = sample({1, c.channels, kSide, kSide}, dtype);
  const Tensor weight = sample({c.outputs, each, c.kernel, c.kernel}, dtype);
  const std::vector<float> image = floatsOf(x);
  const std::vector<float> filters = floatsOf(weight);
  const std::int64_t taps = c.kernel * c.kernel;
  std::vector<float> sums(c.outputs * side * side);
  for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
    const std::int64_t output = i / (side * side);
    sums[i] = specifiedDot(taps * each, [&](std::int64_t k) {
      const std::int64_t tap = k / each;
      const std::int64_t channel = output / (c.outputs / c.groups) * each + k % each;
      const std::int64_t row = i / side % side * c.stride - padding + tap / c.kernel * c.dilation;
      const std::int64_t column = i % side * c.stride - padding + tap % c.kernel * c.dilation;
      const bool isInside = std::min(row, column) >= 0 && std::max(row, column) < kSide;
      return std::pair(isInside ? image[(channel * kSide + row) * kSide + column] : 0,
                       filters[(output * each + k % each) * taps + tap]);
    });
  }
  const ConvOptions options{.stride = c.stride, .padding = padding, .dilation = c.dilation, .groups = c.groups};
  for (const Tensor& input : {x, channelsLast(x), arranged(x, Arrangement::Negative)})
    expectSameBits(exactly([&] { return conv(input, weight, options); }),
                   tensor(sums, {1, c.outputs, side, side}, like(dtype)));
}

TEST_CASE("exact sums add in the specified order", "[exact]") {
  requireExactMode();
  const std::int64_t count = GENERATE(1, 5, 32, 45, 1024, 1025, 70000);
  CAPTURE(count);
  const Tensor x = sample({2, count});
  const Tensor expected = make({specifiedSum(floatsOf(x[0])), specifiedSum(floatsOf(x[1]))});
  for (const Arrangement how : kWritable) expectSameBits(exactly([&] { return sum(arranged(x, how), {1}); }), expected);
  expectSameBits(exactly([&] { return sum(x.transpose().contiguous(), {0}); }), expected);
}

TEST_CASE("exact element-wise ops are accurate, and have the bits of cpu", "[exact]") {
  requireExactMode();
  const DType dtype = GENERATE(from_range(kFloats));
  const Tensor edges = make(
      {0.0, -0.0, 1, -1, 0.5, 2, -3, 1e-7, -1e-20, 1e-40, 20, -20, 88, -90, -103, 3e4, 1e30, kInf, -kInf, kNan}, dtype);
  const std::int64_t count = edges.size();
  const Tensor a = concat({tile(edges, {count}), sample({500}, dtype, 1), sample({501}, dtype, 12)}, 0);
  const Tensor b = concat({edges.unsqueeze(1).expand({count, count}).reshape({-1}), sample({1001}, dtype)}, 0);
  for (const Op& op : elementwiseOps()) {
    if (!kernels::contains(op.domain, dtype)) continue;
    CAPTURE(dtype, op.name);
    const Tensor result = exactly([&] { return op.call(a, b, {}); });
    expectSameBits(result, exactly([&] { return op.call(a.to("cpu"), b.to("cpu"), {}); }));
    const Slice drawn{.start = count * count};
    expectClose(result, op.call(onReference(a), onReference(b), {}), toleranceOf(result.dtype()));
    expectClose(result.slice(0, drawn), op.call(onReference(a), onReference(b), {}).slice(0, drawn),
                toleranceOf(result.dtype()));
  }
}

/// `x` is [batch, 8, 6, 40], and each item of the result depends on that of `x` alone. `w` is 20,000 weights.
struct Layer {
  std::string name;
  std::function<Tensor(const Tensor& x, const Tensor& w)> call;
};

Tensor part(const Tensor& weights, const Shape& shape) {
  return weights.slice(0, {.stop = shape.product()}).view(shape);
}

std::vector<Layer> composedLayers() {
  using T = const Tensor&;
  static const auto flat = [](T x) { return x.reshape({x.size(0), -1}); };
  std::vector<Layer> all{
      {"cumulativeSum", [](T x, T) { return cumulativeSum(x, 3); }},
      {"softmax", [](T x, T) { return softmax(x) + softmax(x, 1); }},
      {"logSoftmax", [](T x, T) { return logSoftmax(flat(x)); }},
      {"layerNorm", [](T x, T w) { return layerNorm(x, {part(w, {40}), part(w, {40})}); }},
      {"rmsNorm", [](T x, T) { return rmsNorm(x, {.axis = 1}); }},
      {"batchNorm", [](T x, T w) { return batchNorm(x, part(w, {8}), abs(part(w, {8})) + 1, {part(w, {8})}); }},
      {"groupNorm", [](T x, T w) { return groupNorm(x, 2, {part(w, {8}), part(w, {8})}); }},
      {"instanceNorm", [](T x, T) { return instanceNorm(x); }},
      {"maxPool", [](T x, T) { return maxPool(x, 3, {.stride = 2, .padding = 1}); }},
      {"averagePool", [](T x, T) { return averagePool(x, 3, {.stride = 2, .padding = 1}); }},
      {"adaptiveAveragePool", [](T x, T) { return adaptiveAveragePool(x, 1); }},
      {"interpolate", [](T x, T) { return interpolate(x, {11, 23}, {Interpolation::Linear}); }},
      {"gridSample", [](T x, T w) { return gridSample(x, (part(w, {1, 5, 5, 2}) * 8).expand({x.size(0), 5, 5, 2})); }},
      {"conv", [](T x, T w) { return relu(conv(x, part(w, {8, 8, 3, 3}), {.bias = part(w, {8}), .padding = 1}) + x); }},
      {"conv in 3D",
       [](T x, T w) { return conv(x.unsqueeze(1), part(w, {9, 1, 3, 3, 3}), {.activation = Activation::Silu}); }},
      {"conv of one window", [](T x, T w) { return conv(x, part(w, {3, 8, 6, 40})); }},
      {"convTranspose", [](T x, T w) { return convTranspose(x, part(w, {8, 5, 3, 3}), {.stride = 2}); }},
      {"linear", [](T x, T w) { return gelu(linear(flat(x), part(w, {10, 1920})) + part(w, {10})); }},
      {"einsum", [](T x, T w) { return einsum("bchw,wi,ci->bh", {x, part(w, {40, 9}), part(w, {8, 9})}); }},
      {"a chain", [](T x, T w) { return tanh(x * x + x) * part(w, {40}) - sigmoid(x) / 3; }},
      {"attention", [](T x, T) { return attention(x, x, x, {.causal = true, .softCap = 5}); }},
      {"spelt attention", [](T x, T) { return matmul(softmax(matmul(x, x.transpose()) / 8), x); }},
      {"rotaryEmbedding", [](T x, T w) { return rotaryEmbedding(x, cos(part(w, {6, 20})), sin(part(w, {6, 20}))); }},
  };
  for (const auto& [name, reduce] : reductions()) {
    all.push_back({name, [f = reduce](T x, T) { return f(x, {2}); }});
    if (name != "prod") all.push_back({name + " of many", [f = reduce](T x, T) { return f(x, {1, 2, 3}); }});
  }
  return all;
}

/// `on(device)` makes the layer, which is a function of a batch of 7.
void expectOneResult(const Tensor& x, const std::function<std::function<Tensor(const Tensor&)>(Device)>& on) {
  const Tensor accurate = on("reference")(onReference(x));
  const ExactScope scope;
  const auto layer = on(device());
  const auto compiled = compile(layer);
  std::vector<Tensor> whole{layer(x), layer(channelsLast(x)), layer(arranged(x, Arrangement::Stepped))};
  for (int run = 0; run < 3; ++run) whole.push_back(compiled(x).clone());
  const Tensor item = layer(x.slice(0, {3, 4}));
  const Tensor expected = on("cpu")(x.to("cpu"));

  const ExactScope checking(false);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    CAPTURE(i);
    expectSameBits(whole[i], expected);
  }
  expectSameBits(item, expected.slice(0, {3, 4}));
  expectClose(whole[0], accurate, 16 * toleranceOf(accurate.dtype()));
}

TEST_CASE("exact layers have the bits of cpu, in any layout or batch, eager or compiled", "[exact]") {
  requireExactMode();
  const DType dtype = GENERATE(Float32, Float16);
  const Tensor x = sample({7, 8, 6, 40}, dtype, 1);
  const Tensor weights = sample({20000}, dtype, 0.125);
  for (const Layer& layer : composedLayers()) {
    CAPTURE(dtype, layer.name);
    expectOneResult(x, [&](Device where) {
      return [&, w = weights.to(where)](const Tensor& given) { return layer.call(given, w); };
    });
  }
}

TEST_CASE("exact products take quantised weights", "[exact]") {
  requireExactMode();
  const QuantizedMatrix weight(sample({37, 320}, Float32, 0.1),
                               {.bits = GENERATE(4, 8), .symmetric = GENERATE(true, false)});
  expectOneResult(sample({7, 3, 320}),
                  [&](Device where) { return [w = weight.to(where)](const Tensor& x) { return linear(x, w); }; });
}

TEST_CASE("exact recurrent layers have the bits of cpu", "[exact]") {
  requireExactMode();
  const Cell cell = GENERATE(Cell::Lstm, Cell::Gru, Cell::GruResetBefore, Cell::Tanh, Cell::Relu);
  const FlatRnn shape{cell, 10, GENERATE(7, 130, 260), 2};
  CAPTURE(cell, shape.units);
  const Tensor weights = sample({shape.size()}, Float32, 0.1);
  expectOneResult(sample({7, 3, 10}), [&](Device where) {
    const Rnn rnn(cell, shape.split(weights.to(where)), {Direction::Both, SequenceOrder::BatchTimeFeatures});
    return [rnn](const Tensor& x) { return rnn(x).output; };
  });
}

TEST_CASE("an exact query has the same bits from a cache as within its prompt", "[exact]") {
  requireExactMode();
  const std::int64_t length = GENERATE(9, 270);
  const Tensor queries = sample({1, 2, length, 16});
  const Tensor keys = sample({1, 1, 1100, 16});
  const Tensor values = sample({1, 1, 1100, 16});
  const Slice prompt{.stop = length};
  const Tensor whole =
      exactly([&] { return attention(queries, keys.slice(2, prompt), values.slice(2, prompt), {.causal = true}); });
  for (const std::int64_t i : {std::int64_t{0}, length / 2, length - 1}) {
    const Tensor step = exactly([&] {
      return attention(queries.slice(2, {i, i + 1}), keys, values, {.causal = true, .lengths = make({i + 1}, Int64)});
    });
    expectSameBits(step, whole.slice(2, {i, i + 1}));
  }
}

TEST_CASE("exact random numbers and samples have the bits of cpu", "[exact]") {
  requireExactMode();
  const auto expectAsCpu = [](const auto& draw) {
    expectSameBits(exactly([&] { return draw(device()); }), exactly([&] { return draw(Device("cpu")); }));
  };
  for (const DType dtype : kFloats) {
    expectAsCpu([&](Device where) { return Generator(5).uniform({999}, -0.3, 7, {dtype, where}); });
    expectAsCpu([&](Device where) { return Generator(5).normal({999}, 0.3, 7, {dtype, where}); });
  }
  expectClose(exactly([] { return Generator(5).normal({999}, 0, 1, like()); }),
              Generator(5).normal({999}, 0, 1, {Float32, "reference"}), 1e-5);
  const Tensor logits = sample({50, 2000});
  expectAsCpu([&](Device where) {
    const Tensor seeds = arange(50, {Int64, where});
    return sampleLogits(logits.to(where), seeds, seeds, {.temperature = 0.7, .topK = 900, .topP = 0.9});
  });
}

TEST_CASE("what has no exact kernel throws", "[exact]") {
  requireExactMode();
  const Tensor x = sample({3, 3}, Float64);
  const Tensor y = onReference(x);
  const ExactScope scope;
  expectError(ErrorCode::Unsupported, {"no exact kernel for float64"}, [&] { return matmul(x, x); });
  expectError(ErrorCode::Unsupported, {"reference has no exact mode"}, [&] { return exp(y); });
}

}  // namespace
}  // namespace tenon::test
