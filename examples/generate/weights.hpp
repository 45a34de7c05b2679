#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tenon/ops/quantized_matrix.hpp>

#include "generate/config.hpp"

namespace generate {

/// Only a matrix may be quantised.
using Weight = std::variant<tenon::Tensor, tenon::QuantizedMatrix>;

/// Gives the weight that Hugging Face calls `name`, with that shape. All have one device, and the plain ones one dtype.
using WeightLoader = std::function<Weight(const std::string& name, const tenon::Shape& shape)>;

struct Quantization {
  std::optional<int> bits{};  ///< For plain matrices. The embedding, on which quality depends most, gets 8.
  /// Whether products with quantised matrices round their inputs to int8. Otherwise they do on the host.
  std::optional<bool> int8Activations{};
};

[[nodiscard]] WeightLoader quantizing(const WeightLoader& loader, const Quantization& quantization);

struct Projection {
  Weight weight;  ///< [outputs, inputs]
  std::optional<tenon::Tensor> bias;
};

struct Layer {
  tenon::Tensor attentionNorm;
  Projection query, key, value, output;
  tenon::Tensor feedForwardNorm;
  Projection gate, up, down;
};

struct Weights {
  Weights(const Config& config, const WeightLoader& loader);

  Weight embedding;
  std::vector<Layer> layers;
  tenon::Tensor finalNorm;
  Projection unembedding;
};

}  // namespace generate
