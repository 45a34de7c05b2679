#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <tenon/tenon.hpp>

#include "generate/weights.hpp"

namespace generate {

struct Options {
  std::filesystem::path model;
  std::string prompt = "Why is the sky blue?";
  std::optional<std::string> system;
  bool raw = false;
  std::string backend = "auto";
  std::optional<tenon::DType> dtype;
  Quantization quantization;
  bool exact = false;
  int threads = tenon::threadCount();
  std::int64_t maxTokens = 256;
  std::optional<std::int64_t> chunk;
  tenon::SampleOptions sampling{.temperature = 0};
  std::optional<std::int64_t> seed;
  bool printsPerplexity = false;
  bool printsIds = false;
  std::filesystem::path logits;
};

/// Gives an exit status if the program should end, having printed the help or what is wrong.
[[nodiscard]] std::optional<int> parseOptions(int argc, char** argv, Options& options);

}  // namespace generate
