#include "generate/decoder.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <fmt/format.h>

namespace generate {
namespace {

using tenon::DType;
using tenon::Tensor;

// A GPU needs more rows than a CPU to keep its products busy.
constexpr std::int64_t kHostChunk = 512;
constexpr std::int64_t kGpuChunk = 2048;

Tensor project(const Tensor& x, const Projection& projection, tenon::Out out = {}) {
  return std::visit([&](const auto& weight) { return linear(x, weight, {.bias = projection.bias}, out); },
                    projection.weight);
}

Tensor embed(const Tensor& tokens, const Weight& table, DType dtype) {
  const auto* const plain = std::get_if<Tensor>(&table);
  return plain != nullptr ? take(*plain, tokens, 0) : embedding(tokens, std::get<tenon::QuantizedMatrix>(table), dtype);
}

}  // namespace

Decoder::Decoder(const Config& config, const WeightLoader& loader, const DecoderOptions& options)
    : config_(config),
      options_(options),
      weights_(config, loader),
      device_(weights_.finalNorm.device()),
      chunk_(options.chunk.value_or(device_.isHost() ? kHostChunk : kGpuChunk)),
      tables_(rotaryTables(config, options.capacity, device_)),
      seed_(tenon::full({1}, options.seed, {.dtype = DType::Int64, .device = device_})),
      token_(tenon::zeros({1}, {.dtype = DType::Int64, .device = device_})),
      logits_(tenon::zeros({1, config.vocabulary}, {.dtype = weights_.finalNorm.dtype(), .device = device_})),
      position_(tenon::zeros({1}, {.dtype = DType::Int64, .device = device_})),
      earlierChunk_([this](const Tensor& tokens) { runLayers(tokens); }),
      lastChunk_([this](const Tensor& tokens) { choose(runLayers(tokens)); }),
      step_([this] { choose(runLayers(token_)); }) {
  const tenon::Shape shape{1, config.keyHeads, options.capacity, config.headWidth};
  const tenon::TensorOptions like{.dtype = logits_.dtype(), .device = device_};
  for (std::int64_t i = 0; i < config.layers; ++i) caches_.push_back({zeros(shape, like), zeros(shape, like)});
}

void Decoder::prefill(std::span<const std::int64_t> tokens) {
  if (tokens.empty()) return;
  const std::int64_t count = std::ssize(tokens);
  claim(count);
  for (std::int64_t start = 0; start < count; start += chunk_) {
    const std::int64_t size = std::min(chunk_, count - start);
    const Tensor chunk = tenon::tensor(tokens.subspan(start, size), {.device = device_});
    (start + size < count ? earlierChunk_ : lastChunk_)(chunk);
  }
}

void Decoder::step() {
  claim(1);
  step_();
}

double Decoder::logLikelihood(std::span<const std::int64_t> tokens, std::int64_t first) {
  claim(std::ssize(tokens));
  const Tensor all = tenon::tensor(tokens, {.device = device_});
  const Tensor hidden = runLayers(all)[0].slice(0, {first - 1, -1});
  const Tensor logits = project(normalize(hidden, weights_.finalNorm), weights_.unembedding).to(DType::Float32);
  return sum(takeAlongAxis(logSoftmax(logits), all.slice(0, {.start = first}).unsqueeze(1), 1)).item<double>();
}

void Decoder::truncate(std::int64_t length) {
  length_ = std::min(length_, length);
  position_.fill(length_);
}

bool Decoder::hasFiniteLogits() const {
  return std::ranges::all_of(logits_.toVector<float>(), [](float logit) { return std::isfinite(logit); });
}

void Decoder::claim(std::int64_t count) {
  if (length_ + count > options_.capacity)
    throw std::length_error(fmt::format("{} tokens do not fit a cache of {}", length_ + count, options_.capacity));
  length_ += count;
}

Tensor Decoder::normalize(const Tensor& x, const Tensor& weight) const {
  return rmsNorm(x, {.weight = weight, .epsilon = config_.normEpsilon});
}

Tensor Decoder::attend(const Tensor& h, const Layer& layer, const Cache& cache, const Angles& angles,
                       const Tensor& end) const {
  const std::int64_t length = h.size(1);
  const auto heads = [&](const Projection& projection) {
    return project(h, projection).view({1, length, -1, config_.headWidth}).transpose(1, 2);
  };
  const Tensor queries = heads(layer.query);
  const Tensor keys = heads(layer.key);
  const Tensor values = heads(layer.value);
  const Tensor rotatedQueries = rotaryEmbedding(queries, angles.cosines, angles.sines, {config_.rotatesNeighbours});
  const Tensor rotatedKeys = rotaryEmbedding(keys, angles.cosines, angles.sines, {config_.rotatesNeighbours});
  sliceUpdate(cache.keys, rotatedKeys, position_, 2);
  sliceUpdate(cache.values, values, position_, 2);
  const Tensor attended = attention(rotatedQueries, cache.keys, cache.values, {.causal = true, .lengths = end});
  return attended.transpose(1, 2).view({1, length, -1});
}

/// Appends to the caches and advances the position. The result is [1, tokens, width].
Tensor Decoder::runLayers(const Tensor& tokens) {
  const std::int64_t length = tokens.size();
  const Tensor positions = length == 1 ? position_ : position_ + tenon::arange(length, {.device = device_});
  const Tensor end = position_ + length;
  const Angles angles{take(tables_.cosines, positions, 0), take(tables_.sines, positions, 0)};
  Tensor x = embed(tokens, weights_.embedding, logits_.dtype()).unsqueeze(0);
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    const Layer& layer = weights_.layers[i];
    x = x + project(attend(normalize(x, layer.attentionNorm), layer, caches_[i], angles, end), layer.output);
    const Tensor h = normalize(x, layer.feedForwardNorm);
    const Tensor gate = silu(project(h, layer.gate));
    x = x + project(gate * project(h, layer.up), layer.down);
  }
  position_.copyCast(end);
  return x;
}

void Decoder::choose(const Tensor& hidden) {
  project(normalize(hidden.select(1, -1), weights_.finalNorm), weights_.unembedding, logits_);
  token_.copyCast(sampleLogits(logits_, seed_, position_, options_.sampling));
}

}  // namespace generate
