#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <tenon/tenon.hpp>

#include "generate/config.hpp"
#include "generate/rotary.hpp"
#include "generate/weights.hpp"

namespace generate {

struct DecoderOptions {
  std::int64_t capacity = 0;            ///< The tokens that the cache has room for.
  std::optional<std::int64_t> chunk{};  ///< The most tokens of a prompt that run at once, which bounds the temporaries.
  tenon::SampleOptions sampling{.temperature = 0};
  std::int64_t seed = 0;
};

/// A Llama-family model with the cache of one sequence. Its calls only queue work: the chosen token and the position
/// stay on the device, so one recording serves every step.
class Decoder {
 public:
  Decoder(const Config& config, const WeightLoader& loader, const DecoderOptions& options);
  // The recordings refer to this object.
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  /// Appends tokens to the sequence, and chooses the next. Throws std::length_error if the cache has no room.
  void prefill(std::span<const std::int64_t> tokens);

  /// The same, for the token that was chosen last.
  void step();

  /// Appends tokens, and sums the logarithms of the probabilities of those from `first` on, which is 1 or more. Waits.
  [[nodiscard]] double logLikelihood(std::span<const std::int64_t> tokens, std::int64_t first);

  /// Forgets all but the first `length` tokens.
  void truncate(std::int64_t length);

  /// The token that was chosen last, of [1], and the logits that it came from, of [1, vocabulary].
  /// The next call overwrites both.
  [[nodiscard]] const tenon::Tensor& token() const { return token_; }
  [[nodiscard]] const tenon::Tensor& logits() const { return logits_; }

  /// Waits.
  [[nodiscard]] bool hasFiniteLogits() const;

 private:
  /// Both are [1, keyHeads, capacity, headWidth].
  struct Cache {
    tenon::Tensor keys;
    tenon::Tensor values;
  };

  void claim(std::int64_t count);
  [[nodiscard]] tenon::Tensor normalize(const tenon::Tensor& x, const tenon::Tensor& weight) const;
  [[nodiscard]] tenon::Tensor attend(const tenon::Tensor& h, const Layer& layer, const Cache& cache,
                                     const Angles& angles, const tenon::Tensor& end) const;
  tenon::Tensor runLayers(const tenon::Tensor& tokens);
  void choose(const tenon::Tensor& hidden);

  Config config_;
  DecoderOptions options_;
  Weights weights_;
  tenon::Device device_;
  std::int64_t chunk_;
  Angles tables_;
  std::vector<Cache> caches_;
  tenon::Tensor seed_;
  tenon::Tensor token_;
  tenon::Tensor logits_;
  tenon::Tensor position_;
  std::int64_t length_ = 0;  // What `position_` will be once the queued work is done.
  tenon::Compiled<void(const tenon::Tensor&)> earlierChunk_;
  tenon::Compiled<void(const tenon::Tensor&)> lastChunk_;
  tenon::Compiled<void()> step_;
};

}  // namespace generate
