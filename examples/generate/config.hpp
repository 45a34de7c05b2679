#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace generate {

/// Llama 3's way to a longer context: slow rotations are slowed further, fast ones are kept, and those between blend.
struct RopeScaling {
  double factor = 1;
  double lowFrequencyFactor = 1;
  double highFrequencyFactor = 4;
  double originalContext = 8192;
};

/// The architecture of a Llama-family model.
struct Config {
  std::int64_t layers = 0;
  std::int64_t width = 0;
  std::int64_t heads = 0;
  std::int64_t keyHeads = 0;
  std::int64_t headWidth = 0;
  std::int64_t inner = 0;  ///< The width of the feed-forward layers.
  std::int64_t vocabulary = 0;
  double normEpsilon = 1e-5;
  double ropeBase = 10000;
  std::optional<RopeScaling> ropeScaling{};
  bool tiedEmbedding = false;
  bool queryKeyValueBias = false;
  bool attentionOutputBias = false;
  bool feedForwardBias = false;
  std::vector<double> ropeDivisors{};  ///< For each frequency, if there are any. It is how GGUF has the scaling.
  bool rotatesNeighbours = false;      ///< Rather than the two halves of a head.
};

}  // namespace generate
