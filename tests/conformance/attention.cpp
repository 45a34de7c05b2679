#include <functional>
#include <random>

#include <tenon/backend/run_scope.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

Tensor integers(const NestedList& values) { return make(values, Int64); }

/// Tensor cores round the weights to 16 bits, which adds to the result's own rounding.
void expectAttention(const Inputs& heads, const AttentionOptions& options, Location where = Location::current()) {
  AttentionOptions plain = options;
  for (std::optional<Tensor>* const part : {&plain.mask, &plain.lengths}) {
    if (*part) *part = onReference(**part);
  }
  const Tensor expected = attention(onReference(heads[0]), onReference(heads[1]), onReference(heads[2]), plain);
  const double slack = itemSize(expected.dtype()) == 2 ? 2 : 32;
  expectClose(attention(heads[0], heads[1], heads[2], options), expected, slack * toleranceOf(expected.dtype()), where);
}

TEST_CASE("attention weighs the values by the softmax of the scores", "[attention]") {
  const Tensor queries = make({{{{0}, {1}}}});
  const Tensor keys = make({{{{0}, {std::log(3.0)}, {0}}}});
  const Tensor values = make({{{{3}, {6}, {12}}}});
  expectValues(attention(queries, keys, values)[0][0], {{7}, {6.6}}, 1e-6);
  expectValues(attention(queries, keys, values, {.causal = true})[0][0], {{4.5}, {6.6}}, 1e-6);
  expectValues(attention(queries, keys, values, {.causal = true, .lengths = integers(2)})[0][0], {{3}, {5.25}}, 1e-6);
  expectValues(attention(queries, keys, values, {.causal = true, .window = 2})[0][0], {{4.5}, {7.5}}, 1e-6);
  expectValues(attention(queries, keys, values, {.mask = make({0, -kInf, std::log(2.0)})})[0][0], {{9}, {9}}, 1e-6);
  expectValues(attention(queries, keys, values, {.scale = 2})[0][0], {{7}, {69.0 / 11}}, 1e-6);
}

TEST_CASE("attention of any extents and options agrees with the reference", "[attention]") {
  const int seed = GENERATE(range(0, 160));
  std::mt19937 engine(seed);
  const auto from = [&](std::initializer_list<std::int64_t> choices) {
    return choices.begin()[engine() % choices.size()];
  };
  const DType dtype = kFloats.at(from({0, 0, 1, 2, 2, 0, 1, 3}));
  const std::int64_t batch = from({1, 2});
  const std::int64_t keyHeads = from({1, 2});
  const std::int64_t heads = keyHeads * from({1, 1, 3});
  const std::int64_t queries = from({1, 1, 1, 3, 5, 17, 64, 70, 131});
  const std::int64_t keys = queries < 20 ? from({1, 9, 130, 700, 2100 / queries}) : from({5, 64, 131, 270});
  const std::int64_t width = queries * keys > 9000 ? from({8, 40, 72}) : from({3, 16, 64, 64, 80, 128, 160, 256});
  const std::int64_t valueWidth = from({width, width, width, 24});
  const auto headsOf = [&](std::int64_t count, std::int64_t length, std::int64_t last) {
    return from({0, 1}) == 0 ? sample({batch, count, length, last}, dtype, 2)
                             : sample({batch, length, count, last}, dtype, 2).transpose(1, 2);
  };
  AttentionOptions options{.causal = from({0, 1}) == 1};
  const Shape mask{from({1, batch}), from({1, heads}), from({1, queries}), from({keys, keys, keys, 1})};
  if (const std::int64_t kind = from({0, 0, 0, 1, 2, 3}); kind > 0) {
    const Tensor drawn = sample(mask, kind == 2 ? dtype : Float32);
    options.mask = kind == 1 ? drawn > -1 : where(drawn < -1, -kInf, drawn);
  }
  if (from({0, 0, 1}) == 1) options.lengths = integers({keys * 2 / 3, keys + 5}).slice(0, {0, batch});
  if (from({0, 0, 0, 1}) == 1) options.window = from({1, 20, 150});
  if (from({0, 0, 0, 0, 1}) == 1) options.softCap = 1.5;
  if (from({0, 0, 0, 0, 1}) == 1) options.scale = -0.1;
  const backend::RunScope scope({static_cast<int>(from({1, 3}))});
  CAPTURE(seed, dtype, batch, heads, keyHeads, queries, keys, width, valueWidth, options.causal, mask,
          options.mask.has_value(), options.lengths.has_value(), options.window.value_or(0), options.softCap);
  expectAttention({headsOf(heads, queries, width), headsOf(keyHeads, keys, width), headsOf(keyHeads, keys, valueWidth)},
                  options);
}

TEST_CASE("attention over many heads agrees with the reference", "[attention]") {
  const auto [heads, keyHeads, queries, keys, width] =
      GENERATE(table<int, int, int, int, int>({{140, 70, 1, 150, 64}, {80, 80, 130, 140, 8}, {70, 1, 129, 260, 72}}));
  const DType dtype = heads == 80 ? BFloat16 : Float16;
  const Tensor q = sample({1, heads, queries, width}, dtype, 1);
  const Tensor k = sample({1, keyHeads, keys, width}, dtype, 2);
  const Tensor v = sample({1, keyHeads, keys, 8}, dtype, 2);
  const Tensor all = attention(q, k, v, {.causal = true});
  for (const int head : {0, heads - 1}) {
    const auto only = [](const Tensor& x, int i) { return onReference(x.slice(1, {i, i + 1})); };
    const int keyHead = head / (heads / keyHeads);
    expectClose(only(all, head), attention(only(q, head), only(k, keyHead), only(v, keyHead), {.causal = true}),
                2 * toleranceOf(dtype));
  }
}

TEST_CASE("attention over more tiles than a GPU has blocks agrees with the reference", "[attention][large][tiles]") {
  const auto [width, keys] = GENERATE(table<int, int>({{16, 300}, {72, 130}}));
  const bool isMasked = GENERATE(false, true);
  const DType dtype = GENERATE(Float16, BFloat16);
  CAPTURE(width, isMasked, dtype);
  const int queries = width == 16 ? 170 : 200;
  const Tensor q = sample({3, queries, 80, width}, dtype, 1).transpose(1, 2);
  const Tensor k = sample({3, 40, keys, width}, dtype, 2);
  const Tensor v = sample({1, 40, keys, 16}, dtype, 2).expand({3, 40, keys, 16});
  const Tensor drawn = sample({3, 1, dtype == Float16 ? 1 : queries, keys}, dtype);
  const Tensor mask = where(drawn < -1, -kInf, drawn);
  const Tensor lengths = integers({keys, 0, 101});
  const auto attend = [&](const auto& place, const auto& heads) {
    const AttentionOptions options = isMasked
                                         ? AttentionOptions{.mask = place(mask)}
                                         : AttentionOptions{.causal = true, .lengths = place(lengths), .window = 151};
    return attention(heads(q), heads(k), heads(v), options);
  };
  const Tensor all = attend(std::identity{}, std::identity{});
  for (const int head : {0, 47, 79}) {
    const auto only = [&](const Tensor& x) { return onReference(x.select(1, head * x.size(1) / 80).unsqueeze(1)); };
    expectClose(only(all), attend([](const Tensor& x) { return onReference(x); }, only),
                8 * toleranceOf(dtype));  // These are means of many values, and far smaller than those.
  }
}

TEST_CASE("scores of billions still pick the value of the largest", "[attention]") {
  const Tensor sizes = linspace(6000, 16000, 80, like(Float16)).view({1, 1, 80, 1});
  const Tensor keys = make({9000, 11000, 10000}, Float16).view({1, 1, 3, 1}).expand({1, 1, 3, 72}).clone();
  const Tensor values = make({1, 2, 3}, Float16).view({1, 1, 3, 1}).expand({1, 1, 3, 8}).clone();
  expectClose(attention(sizes.expand({1, 1, 80, 72}).clone(), keys, values), full({1, 1, 80, 8}, 2, like(Float16)),
              2 * toleranceOf(Float16));
}

TEST_CASE("a query that has nothing to attend to gives zeros", "[attention][hard]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const int queries = GENERATE(2, 40);
  const Tensor x = sample({1, 2, queries, 16}, dtype);
  const Tensor mask = ones({queries, queries}, like(DType::Bool));
  mask[1].fill(false);
  for (const Tensor& given : {mask, where(mask, 0.0, -kInf)}) {
    const Tensor y = attention(x, x, x, {given});
    expectSame(y.select(2, 1), zeros({1, 2, 16}, like(dtype)));
    CHECK(all(any(y.select(2, 0) != 0, {-1})).item<bool>());
  }
  expectSame(attention(x, x, x, {.lengths = integers(-3)}), zeros(x.shape(), like(dtype)));
  expectSame(attention(x, x.slice(2, {0, 0}), x.slice(2, {0, 0})), zeros(x.shape(), like(dtype)));
}

TEST_CASE("NaN in the unused places of a cache does not reach the result", "[attention][hard]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const int queries = GENERATE(1, 19);
  CAPTURE(dtype, queries);
  const Tensor q = sample({1, 4, queries, 16}, dtype, 1);
  const Inputs used{sample({1, 2, 23, 16}, dtype), sample({1, 2, 23, 16}, dtype)};
  const Inputs cache{pad(used[0], {{0, 77}, {0, 0}}, {.value = kNan}),
                     pad(used[1], {{0, 77}, {0, 0}}, {.value = kNan})};
  const Tensor isUsed = arange(100, like(Int64)) < 23;
  const Tensor expected = attention(onReference(q), onReference(used[0]), onReference(used[1]));
  for (const AttentionOptions& options :
       {AttentionOptions{.lengths = integers({23})}, {isUsed}, {where(isUsed, 0.0, -kInf)}})
    expectClose(attention(q, cache[0], cache[1], options), expected,
                (itemSize(dtype) == 2 ? 2 : 32) * toleranceOf(dtype));
  // A key that is seen does reach it, and only for the queries that see it.
  used[1][0][0][-1][3].fill(kNan);
  used[0][0][1][-1][0].fill(kNan);
  expectAttention({q, used[0], used[1]}, {.causal = true});
}

TEST_CASE("a mask of the lowest float hides nothing if it covers a whole row", "[attention][hard]") {
  const DType dtype = GENERATE(Float32, BFloat16);
  const int queries = GENERATE(1, 9);
  const Tensor values = sample({1, 1, 8, 8}, dtype);
  const Tensor y = attention(sample({1, 1, queries, 8}, dtype), values, values, {full({8}, -3.3e38, like(dtype))});
  expectClose(y[0][0][0], mean(values[0][0], {0}), 4 * toleranceOf(dtype));
}

TEST_CASE("attention over 32,768 tokens takes memory that is linear in them", "[attention][large]") {
  constexpr std::int64_t kLength = 32768;
  const Tensor positions = arange(kLength, like()).view({1, 1, kLength, 1}).expand({1, 1, kLength, 8}).clone();
  const Tensor equal = zeros(positions.shape(), like());
  releaseCachedMemory(device());
  const std::int64_t before = memoryStats(device()).peakInUse;
  const Tensor y = attention(equal, equal, positions, {.causal = true});
  expectClose(y, positions / 2, 1e-4);
  CHECK(memoryStats(device()).peakInUse - before < kLength * kLength * 4 / 8);
}

TEST_CASE("attention's errors name the values", "[attention]") {
  const Tensor x = sample({2, 4, 3, 8});
  const auto attending = [&](const Tensor& keys, const AttentionOptions& options = {}) {
    return [=] { return attention(x, keys, keys, options); };
  };
  expectError(ErrorCode::Shape, {"attention", "[4, 3, 8]"}, attending(x[0]));
  expectError(ErrorCode::Shape, {"[2, 4, 3, 8]", "[2, 4, 3, 7]"}, attending(sample({2, 4, 3, 7})));
  expectError(ErrorCode::Shape, {"4 heads", "3 of keys"}, attending(sample({2, 3, 3, 8})));
  expectError(ErrorCode::Shape, {"[2, 3]"}, attending(x, {sample({2, 3})}));
  expectError(ErrorCode::DType, {"mask", "int64"}, attending(x, {integers({1, 1, 0})}));
  expectError(ErrorCode::Shape, {"lengths", "[3]"}, attending(x, {.lengths = integers({1, 2, 3})}));
  expectError(ErrorCode::DType, {"lengths", "float32"}, attending(x, {.lengths = make({1})}));
  expectError(ErrorCode::Value, {"window is 0"}, attending(x, {.window = 0}));
  expectError(ErrorCode::Value, {"soft cap"}, attending(x, {.softCap = -1}));
}

TEST_CASE("rotary embedding turns halves or neighbours, and keeps the rest", "[attention]") {
  const Tensor x = make({{{{1, 2, 3, 4, 5}}}});
  const Tensor cosines = make({{0, 1}});
  const Tensor sines = make({{1, 0}});
  expectValues(rotaryEmbedding(x, cosines, sines)[0][0], {{-3, 2, 1, 4, 5}});
  expectValues(rotaryEmbedding(x, cosines, sines, {true})[0][0], {{-2, 1, 3, 4, 5}});
  expectError(ErrorCode::Shape, {"[1, 3]", "[1, 1, 1, 5]"},
              [&] { return rotaryEmbedding(x, sample({1, 3}), sample({1, 3})); });
}

TEST_CASE("rotary embedding agrees with the reference in every dtype and layout", "[attention]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const Shape angles = GENERATE(Shape{5, 12}, Shape{2, 5, 7});
  for (const Arrangement arrangement : kArrangements) {
    const DType angleType = arrangement == Arrangement::Contiguous ? dtype : Float32;
    const Inputs inputs{arranged(sample({2, 3, 5, 24}, dtype), arrangement), sample(angles, angleType, 1),
                        arranged(sample(angles, angleType, 1), arrangement)};
    for (const bool interleaved : {false, true})
      expectAsReference(
          inputs, [&](const Inputs& in) { return rotaryEmbedding(in[0], in[1], in[2], {interleaved}); }, 2);
  }
}

TEST_CASE("a slice update writes at each item's start, and nowhere else", "[attention]") {
  const DType dtype = GENERATE(Int8, Float16, Float32, Int64);
  const int width = GENERATE(3, 16);
  for (const Arrangement arrangement : kWritable) {
    Guarded cache({2, 3, 6, width}, dtype, arrangement);
    const Tensor before = sample(cache.view.shape(), dtype);
    const Tensor updates = sample({2, 2, 3, width}, dtype).transpose(1, 2);
    cache.view.copyCast(before);
    sliceUpdate(cache.view, updates, make({4, 1}, Int32), 2);
    before[0].slice(1, {4, 6}).copyCast(updates[0]);
    before[1].slice(1, {1, 3}).copyCast(updates[1]);
    expectSame(cache.view, before);
    cache.expectIntact();
  }
  const Tensor line = make({1, 2, 3, 4}, dtype);
  sliceUpdate(line, line.slice(0, {0, 2}), integers(1), 0);
  expectValues(line, {1, 1, 2, 4});
}

TEST_CASE("a slice update that does not fit throws, and loses nothing", "[attention][hard]") {
  const Tensor cache = make({{1, 2, 3}});
  for (const std::int64_t start : {std::int64_t{-1}, std::int64_t{2}, INT64_MAX}) {
    expectError(ErrorCode::Index, {},
                [&] { return sliceUpdate(cache, make({{7, 8}}), full({1}, start, like(Int64)), 1), cache; });
    expectValues(cache, {{1, 2, 3}});
  }
  expectError(ErrorCode::Shape, {"[1, 4]", "[1, 3]"},
              [&] { return sliceUpdate(cache, sample({1, 4}), integers(0), 1), cache; });
}

TEST_CASE("sampling follows the probabilities that the temperature, top-k and top-p leave", "[attention]") {
  constexpr int kDraws = 20000;
  const Tensor logits = log(make({0.1, 0.4, 0, 0.2, 0.3})).expand({kDraws, 5});
  const auto shares = [&](const SampleOptions& options) {
    const Tensor drawn = sampleLogits(logits, integers(7), arange(kDraws, like(Int64)), options);
    const Tensor result = mean((drawn.unsqueeze(1) == arange(5, like(Int64))).to(Float32), {0});
    CHECK(result[2].item<float>() == 0);
    return result + 1;  // So that the tolerance is absolute.
  };
  expectValues(shares({}), {1.1, 1.4, 1, 1.2, 1.3}, 0.01);
  expectValues(shares({.temperature = 0}), {1, 2, 1, 1, 1});
  expectValues(shares({.temperature = 0.5}), {31 / 30.0, 46 / 30.0, 1, 34 / 30.0, 39 / 30.0}, 0.01);
  expectValues(shares({.topK = 2}), {1, 11 / 7.0, 1, 1, 10 / 7.0}, 0.01);
  expectValues(shares({.topP = 0.75}), {1, 13 / 9.0, 1, 11 / 9.0, 12 / 9.0}, 0.01);
  expectValues(shares({.topK = 3, .topP = 0.75}), {1, 11 / 7.0, 1, 1, 10 / 7.0}, 0.01);
}

TEST_CASE("a row's draw follows from its own seed and position", "[attention]") {
  // SplitMix64 from the seed 0 begins 0xE220A839..., 0x6E789E6A..., 0x06C45D18...
  expectValues(sampleLogits(zeros({3, 256}, like()), integers(0), integers({0, 1, 2})), {0xE2, 0x6E, 0x06});
  const Tensor logits = sample({4, 50}, Float16);
  const Tensor together = sampleLogits(logits, integers({5, 6, 7, 8}), integers(3), {0.8, 20, 0.9});
  expectSame(sampleLogits(logits[2], integers(7), integers(3), {0.8, 20, 0.9}), together[2]);
  expectError(ErrorCode::Value, {"top-p is 0"},
              [&] { return sampleLogits(logits, integers(0), integers(0), {.topP = 0}); });
  expectError(ErrorCode::DType, {"seeds", "float32"}, [&] { return sampleLogits(logits, make(0), integers(0)); });
}

}  // namespace
}  // namespace tenon::test
