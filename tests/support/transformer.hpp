#pragma once

#include "support/tensors.hpp"

// A transformer's parts as programs spell them out, for the tests of what `compile` makes of those.
namespace tenon::test {

inline Tensor splitHeads(const Tensor& x, std::int64_t width) {
  return x.view({x.size(0), x.size(1), -1, width}).transpose(1, 2);
}

inline Tensor mergeHeads(const Tensor& x) { return x.transpose(1, 2).reshape({x.size(0), x.size(2), -1}); }

inline Tensor repeatHeads(const Tensor& x, std::int64_t times) {
  return x.unsqueeze(2)
      .expand({x.size(0), x.size(1), times, x.size(2), x.size(3)})
      .reshape({x.size(0), -1, x.size(2), x.size(3)});
}

inline Tensor rotateHalves(const Tensor& x, const Tensor& cosines, const Tensor& sines) {
  const std::int64_t half = x.size(-1) / 2;
  return x * cosines + concat({-x.slice(-1, {.start = half}), x.slice(-1, {.stop = half})}, -1) * sines;
}

inline constexpr int kAttentionSpellings = 5;

/// From [batch, length, heads * 8], with half as many heads of keys. `isSeen` broadcasts to the scores.
inline Tensor speltAttention(int spelling, const Tensor& queries, const Tensor& keys, const Tensor& values,
                             const Tensor& isSeen) {
  const Tensor q = splitHeads(queries, 8);
  const Tensor k = repeatHeads(splitHeads(keys, 8), 2).transpose();
  const Tensor v = repeatHeads(splitHeads(values, 8), 2);
  const Tensor added = where(isSeen, 0.0, -kInf).to(q.dtype());
  switch (spelling) {
    case 0: return mergeHeads(matmul(softmax(matmul(q, k) / 4 + added), v));
    case 1: {
      const Tensor weights = softmax(added + matmul(q * 0.5, 0.5 * k));
      return mergeHeads(matmul(where(isnan(weights), 0, weights), v));
    }
    case 2: return mergeHeads(matmul(softmax(where(isSeen, matmul(q, k) * 0.25, -kInf).to(Float32)).to(q.dtype()), v));
    case 3: return mergeHeads(matmul(softmax(where(~isSeen, -kInf, matmul(q / 4, k))), v));
    default: {
      const Tensor grouped = q.reshape({q.size(0), -1, 2, q.size(2), 8});
      const Tensor scores = matmul(grouped, splitHeads(keys, 8).unsqueeze(2).transpose()) * 0.25;
      return mergeHeads(
          matmul(softmax(scores + added.unsqueeze(2)), splitHeads(values, 8).unsqueeze(2)).view(q.shape()));
    }
  }
}

/// One layer of Llama, with its cache.
struct DecoderLayer {
  DecoderLayer(std::int64_t batch, std::int64_t headWidth, std::int64_t capacity, DType dtype, Device where)
      : width(headWidth) {
    const auto drawn = [&](const Shape& shape, double bound) { return sample(shape, dtype, bound).to(where); };
    for (const Shape& shape : {Shape{4 * width, 40},
                               {2 * width, 40},
                               {2 * width, 40},
                               {40, 4 * width},
                               {51 * 8, 40},
                               {51 * 8, 40},
                               {40, 51 * 8}})
      weights.push_back(drawn(shape, 1.5 / std::sqrt(static_cast<double>(shape[1]))));
    scale = drawn({40}, 1);
    bias = drawn({2 * width}, 1);
    angles = sample({capacity, width / 2}).to(where);
    keys = drawn({batch, 2, capacity, width}, 1);
    values = drawn({batch, 2, capacity, width}, 1);
  }

  /// `x` is [batch, 1, 40], and `position` has a value for each item.
  [[nodiscard]] Tensor operator()(Tensor x, const Tensor& position) const {
    const Tensor turns = take(angles, position.unsqueeze(1), 0);
    const Tensor cosines = cos(turns);
    const Tensor sines = sin(turns);
    Tensor h = rmsNorm(x, {scale});
    const Tensor q = rotaryEmbedding(splitHeads(linear(h, weights[0]), width), cosines, sines);
    sliceUpdate(keys, rotaryEmbedding(splitHeads(linear(h, weights[1], {bias}), width), cosines, sines), position, 2);
    sliceUpdate(values, splitHeads(linear(h, weights[2]), width), position, 2);
    x = x + linear(mergeHeads(attention(q, keys, values, {.causal = true, .lengths = position + 1})), weights[3]);
    h = rmsNorm(x, {scale});
    return x + linear(silu(linear(h, weights[4])) * linear(h, weights[5]), weights[6]);
  }

  std::int64_t width;
  std::vector<Tensor> weights;
  Tensor scale;
  Tensor bias;
  Tensor angles;
  Tensor keys;
  Tensor values;
};

}  // namespace tenon::test
