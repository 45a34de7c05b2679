#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>

#include <tenon/device.hpp>
#include <tenon/dtype.hpp>

#include "generate/config.hpp"
#include "generate/weights.hpp"

// The files of a Hugging Face folder, apart from the tokenizer's. Errors name the file.
namespace generate {

/// What config.json and generation_config.json say.
struct ModelInfo {
  Config config;
  std::int64_t context = 0;
  std::set<std::int64_t> stopTokens;
};

[[nodiscard]] ModelInfo readModelInfo(const std::filesystem::path& folder);

/// Reads model.safetensors, or the shards that its index lists. Without `dtype`, weights take the embedding's.
[[nodiscard]] WeightLoader openWeights(const std::filesystem::path& folder, tenon::Device device,
                                       std::optional<tenon::DType> dtype);

}  // namespace generate
