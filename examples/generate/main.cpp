#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <exception>
#include <iostream>
#include <iterator>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/ranges.h>
#include <tenon/format.hpp>
#include <tenon/tenon.hpp>

#include "generate/chat.hpp"
#include "generate/decoder.hpp"
#include "generate/model.hpp"
#include "generate/options.hpp"
#include "generate/token_stream.hpp"
#include "generate/tokenizer.hpp"
#include "generate/unicode.hpp"

namespace generate {
namespace {

using Clock = std::chrono::steady_clock;

double secondsSince(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

Prompt readPrompt(const Options& options, const Model& model) {
  const ModelInfo& info = model.info;
  const std::string text =
      options.prompt == "-" ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : options.prompt;
  requireUtf8(text, "the prompt");
  requireUtf8(options.system.value_or(""), "the system message");
  Prompt prompt = options.raw || options.printsPerplexity
                      ? Prompt{model.tokenizer.encodeDocument(text)}
                      : chatPrompt(model.chatTemplate(), model.tokenizer, options.system, text);
  if (prompt.tokens.empty()) throw std::runtime_error("the prompt has no tokens");
  if (std::ssize(prompt.tokens) >= info.context && !options.printsPerplexity)
    throw std::runtime_error(fmt::format("the prompt has {} tokens, which leaves no room in the model's context of {}",
                                         prompt.tokens.size(), info.context));
  for (const std::int64_t token : prompt.tokens) {
    if (token < 0 || token >= info.config.vocabulary)
      throw std::runtime_error(
          fmt::format("the tokenizer gives the token {}, and the vocab_size is {}", token, info.config.vocabulary));
  }
  return prompt;
}

void requireFiniteLogits(const Decoder& decoder) {
  if (decoder.hasFiniteLogits()) return;
  const bool mayOverflow = decoder.logits().dtype() == tenon::DType::Float16;
  throw std::runtime_error(fmt::format("the logits are not finite: the weights are damaged{}",
                                       mayOverflow ? ", or float16 has overflowed; try --dtype bfloat16" : ""));
}

std::string countOfTokens(std::int64_t count) { return fmt::format("{} token{}", count, count == 1 ? "" : "s"); }

void show(std::string_view text) {
  if (!(std::cout << text << std::flush)) throw std::runtime_error("cannot write to standard output");
}

struct Answer {
  std::int64_t tokens = 0;
  std::optional<double> tokensPerSecond;
  bool isComplete = false;
  std::vector<tenon::Tensor> logits;
};

Answer streamAnswer(Decoder& decoder, std::int64_t count, const Options& options, const ModelInfo& info,
                    const Tokenizer& tokenizer) {
  // The steps behind the first two tokens make the recording, so the clock starts after them.
  constexpr std::int64_t kUntimed = 2;
  Answer answer;
  Utf8Stream text;
  Clock::time_point start;
  for (TokenStream stream(decoder, count, options.logits.empty()); !stream.done() && !answer.isComplete;) {
    const std::int64_t token = stream.next();
    if (++answer.tokens == kUntimed) start = Clock::now();
    answer.isComplete = info.stopTokens.contains(token);
    if (!options.logits.empty()) answer.logits.push_back(decoder.logits().to("cpu", tenon::DType::Float32));
    if (options.printsIds) {
      show(fmt::format("{}{}", answer.tokens > 1 ? " " : "", token));
    } else if (!answer.isComplete) {
      show(text.push(tokenizer.bytesOf(token)));
    }
  }
  if (answer.tokens > kUntimed)
    answer.tokensPerSecond = static_cast<double>(answer.tokens - kUntimed) / secondsSince(start);
  show(text.finish() + "\n");
  return answer;
}

/// As llama-perplexity has it: over the second half of each whole window of 512 tokens, which starts as a document
/// does.
void showPerplexity(const Model& model, const WeightLoader& weights, const Tokens& text) {
  const std::int64_t window = std::min<std::int64_t>(512, model.info.context);
  const std::int64_t first = window / 2 + 1;
  if (std::ssize(text) < window || first >= window)
    throw std::runtime_error(
        fmt::format("the text has {}, and a perplexity takes {} or more", countOfTokens(std::ssize(text)), window));
  const Tokens opening = model.tokenizer.encodeDocument("");
  Decoder decoder(model.info.config, weights, {.capacity = window});
  double total = 0;
  std::int64_t count = 0;
  for (auto start = text.begin(); text.end() - start >= window; start += window, count += window - first) {
    Tokens tokens(start, start + window);
    if (!opening.empty()) tokens[0] = text[0];
    decoder.truncate(0);
    total -= decoder.logLikelihood(tokens, first);
  }
  show(
      fmt::format("Perplexity: {:.4f}, over {}\n", std::exp(total / static_cast<double>(count)), countOfTokens(count)));
}

void run(const Options& options) {
  tenon::setThreadCount(options.threads);
  const tenon::ExactScope mode(options.exact);
  const tenon::Device device(options.backend);
  const auto start = Clock::now();
  Model model = openModel(options.model);
  ModelInfo& info = model.info;
  const Prompt prompt = readPrompt(options, model);
  const auto weights = [&] { return quantizing(model.weights(device, options.dtype), options.quantization); };
  if (options.printsPerplexity) return showPerplexity(model, weights(), prompt.tokens);
  if (prompt.endOfTurn) info.stopTokens.insert(*prompt.endOfTurn);
  if (options.printsIds) show(fmt::format("{}\n", fmt::join(prompt.tokens, " ")));
  if (options.maxTokens == 0) return;

  const std::int64_t length = std::ssize(prompt.tokens);
  const std::int64_t count = std::min(options.maxTokens, info.context - length);
  Decoder decoder(info.config, weights(),
                  {.capacity = length + count,
                   .chunk = options.chunk,
                   .sampling = options.sampling,
                   .seed = options.seed.value_or(std::random_device()())});
  device.synchronize();
  const double loadSeconds = secondsSince(start);

  const auto loaded = Clock::now();
  decoder.prefill(prompt.tokens);
  requireFiniteLogits(decoder);
  const double promptSeconds = secondsSince(loaded);

  const Answer answer = streamAnswer(decoder, count, options, info, model.tokenizer);
  if (!options.logits.empty()) save(options.logits, concat(answer.logits));
  requireFiniteLogits(decoder);

  const char* limit = count < options.maxTokens ? "; the context is full" : "; stopped by --max-tokens";
  fmt::print(stderr, "\nModel: {} on {}, loaded in {:.2f} s\n", decoder.logits().dtype(), device, loadSeconds);
  fmt::print(stderr, "Prompt: {}, {:.1f} tokens/s\n", countOfTokens(length),
             static_cast<double>(length) / promptSeconds);
  fmt::print(stderr, "Decoding: {}{}{}\n", countOfTokens(answer.tokens),
             answer.tokensPerSecond ? fmt::format(", {:.1f} tokens/s", *answer.tokensPerSecond) : "",
             answer.isComplete ? "" : limit);
}

}  // namespace
}  // namespace generate

int main(int argc, char** argv) try {
  generate::Options options;
  if (const auto status = parseOptions(argc, argv, options)) return *status;
  generate::run(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "generate: %s\n", error.what());
  return 1;
}
