// Times the decoder of examples/generate, with seeded weights, and prints one JSON object.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/ranges.h>
#include <CLI/CLI.hpp>
#include <tenon/tenon.hpp>

#include "generate/decoder.hpp"
#include "generate/gguf_model.hpp"
#include "generate/token_stream.hpp"

namespace {

struct Options {
  std::array<std::int64_t, 6> shape{30, 576, 9, 3, 1536, 49152};
  std::string gguf;
  std::string device = "cpu";
  std::string dtype = "float32";
  int threads = tenon::threadCount();
  std::int64_t prompt = 128;
  std::int64_t depth = 128;
  std::int64_t tokens = 32;
  int repeats = 3;
};

generate::Config configOf(const Options& options) {
  const auto [layers, width, heads, keyHeads, inner, vocabulary] = options.shape;
  if (width % (2 * heads) != 0 || heads % keyHeads != 0)
    throw std::runtime_error("--shape: WIDTH must be a multiple of twice HEADS, and HEADS of KEY_HEADS");
  return {.layers = layers,
          .width = width,
          .heads = heads,
          .keyHeads = keyHeads,
          .headWidth = width / heads,
          .inner = inner,
          .vocabulary = vocabulary,
          .tiedEmbedding = true};
}

/// The process's resident memory for the host, and Tenon's allocations for a GPU.
double peakMegabytes(tenon::Device device) {
  if (!device.isHost()) return static_cast<double>(memoryStats(device).peakInUse) / 1e6;
  // getrusage would count the peak of the process that started this one.
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (double kibibytes = 0; word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024 / 1e6;
  }
  throw std::runtime_error("cannot read the peak memory from /proc/self/status");
}

void run(const Options& options) {
  tenon::setThreadCount(options.threads);
  const tenon::Device device(options.device);
  const auto file = options.gguf.empty() ? std::nullopt : std::optional(generate::GgufModel(options.gguf));
  const generate::Config config = file ? file->info().config : configOf(options);
  const tenon::TensorOptions like{.dtype = tenon::dtypeNamed(options.dtype), .device = device};
  tenon::Generator generator(0);
  const auto draw = [&](const std::string& /*name*/, const tenon::Shape& shape) {
    return shape.size() == 1 ? ones(shape, like) : generator.normal(shape, 0, 0.02, like);
  };
  const double idleMegabytes = peakMegabytes(device);
  const generate::WeightLoader weights = file ? generate::quantizing(file->weights(device, like.dtype), {}) : draw;
  const std::int64_t capacity = std::max(options.prompt, options.depth + options.tokens);
  const std::int64_t cacheValues = 2 * config.layers * config.keyHeads * capacity * config.headWidth;
  generate::Decoder decoder(config, weights, {.capacity = capacity});
  const auto drawTokens = [&](std::int64_t count) {
    return generator.integers({count}, 0, config.vocabulary, {.device = "cpu"}).toVector<std::int64_t>();
  };

  const auto secondsFrom = [&](std::int64_t length, const auto& work) {
    decoder.truncate(length);
    device.synchronize();
    const auto start = std::chrono::steady_clock::now();
    work();
    device.synchronize();
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    if (!decoder.hasFiniteLogits()) throw std::runtime_error("the logits are not finite");
    return seconds.count();
  };
  const std::vector<std::int64_t> prompt = drawTokens(options.prompt);
  const auto timePrompt = [&] { return secondsFrom(0, [&] { decoder.prefill(prompt); }); };
  const auto timeTokens = [&](std::int64_t steps) {
    generate::TokenStream stream(decoder, steps + 1);
    const auto readAll = [&] {
      while (!stream.done()) stream.next();
    };
    return secondsFrom(options.depth, readAll) / static_cast<double>(steps);
  };

  // The first call records, and on a GPU the second captures a graph.
  const double firstPrompt = timePrompt();
  if (!device.isHost()) timePrompt();
  std::vector<double> promptSeconds(options.repeats);
  std::ranges::generate(promptSeconds, timePrompt);

  if (options.depth > options.prompt) decoder.prefill(drawTokens(options.depth - options.prompt));
  const double firstToken = timeTokens(1);
  timeTokens(1);
  std::vector<double> tokenSeconds(options.repeats);
  std::ranges::generate(tokenSeconds, [&] { return timeTokens(options.tokens); });

  fmt::print(R"({{"prompt_seconds": {}, "token_seconds": {}, "first_prompt_seconds": {}, "first_token_seconds": {}, )"
             "\"peak_megabytes\": {:.1f}, \"idle_megabytes\": {:.1f}, \"cache_megabytes\": {:.1f}}}\n",
             promptSeconds, tokenSeconds, firstPrompt, firstToken, peakMegabytes(device), idleMegabytes,
             static_cast<double>(cacheValues * itemSize(decoder.logits().dtype())) / 1e6);
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Times a Llama-family decoder with seeded weights, at batch 1.");
  app.option_defaults()->always_capture_default();
  app.add_option("--shape", options.shape, "LAYERS,WIDTH,HEADS,KEY_HEADS,INNER,VOCABULARY")
      ->delimiter(',')
      ->check(CLI::PositiveNumber);
  app.add_option("--gguf", options.gguf, "A file that has the shape and the weights, which may be quantised");
  app.add_option("--device", options.device);
  app.add_option("--dtype", options.dtype);
  app.add_option("--threads", options.threads);
  app.add_option("--prompt", options.prompt, "Tokens of the timed prompt")->check(CLI::PositiveNumber);
  app.add_option("--depth", options.depth, "Tokens in the cache before decoding")->check(CLI::NonNegativeNumber);
  app.add_option("--tokens", options.tokens, "Tokens to decode")->check(CLI::PositiveNumber);
  app.add_option("--repeats", options.repeats)->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  run(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "decode: %s\n", error.what());
  return 1;
}
