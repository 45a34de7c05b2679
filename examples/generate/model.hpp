#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "generate/checkpoint.hpp"
#include "generate/tokenizer.hpp"

namespace generate {

/// A Hugging Face folder or a GGUF file, whose weights are still to be read.
struct Model {
  ModelInfo info;
  Tokenizer tokenizer;
  std::function<std::string()> chatTemplate;  ///< Empty text if it has none.
  std::function<WeightLoader(tenon::Device, std::optional<tenon::DType>)> weights;
};

[[nodiscard]] Model openModel(const std::filesystem::path& path);

}  // namespace generate
