#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tenon/tensor.hpp>

#include "generate/config.hpp"

namespace generate {

/// Gives the tensor that Hugging Face calls `name`, with that shape. All have one dtype and one device.
using WeightLoader = std::function<tenon::Tensor(const std::string& name, const tenon::Shape& shape)>;

struct Projection {
  tenon::Tensor weight;  ///< [outputs, inputs]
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

  tenon::Tensor embedding;
  std::vector<Layer> layers;
  tenon::Tensor finalNorm;
  tenon::Tensor unembedding;
};

}  // namespace generate
