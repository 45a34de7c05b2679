#include "generate/options.hpp"

#include <limits>

#include <CLI/CLI.hpp>

namespace generate {

std::optional<int> parseOptions(int argc, char** argv, Options& options) {
  const auto atLeast = [](int least) { return CLI::Range(least, std::numeric_limits<int>::max()).description(""); };
  CLI::App app("Answers a question, or continues a text, with a Llama-family language model.");
  app.add_option("prompt", options.prompt, "With -, it is read from standard input")->capture_default_str();
  app.add_option("--model", options.model, "A Hugging Face folder, or a GGUF file")->required()->type_name("PATH");
  auto* raw = app.add_flag("--raw", options.raw, "Continues the prompt as it is, with no chat format");
  app.add_option_function<std::string>(
         "--system", [&](const std::string& text) { options.system = text; }, "The system message; empty for none")
      ->excludes(raw);
  app.add_option("-n,--max-tokens", options.maxTokens, "The most tokens to generate")
      ->check(atLeast(0))
      ->capture_default_str();
  app.add_option("--temperature", options.sampling.temperature, "At 0 it takes the likeliest token")
      ->check(CLI::Range(0.0, 100.0))
      ->capture_default_str();
  app.add_option("--top-k", options.sampling.topK, "Samples from so many of the likeliest tokens")->check(atLeast(1));
  app.add_option("--top-p", options.sampling.topP, "Samples from the likeliest tokens that add up to this probability")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  app.add_option("--seed", options.seed, "Makes the sampling repeat");
  app.add_option("--backend", options.backend, "A device: cpu, cuda, a list such as cuda,cpu, or auto")
      ->type_name("DEVICE")
      ->capture_default_str();
  app.add_option_function<std::string>(
         "--dtype", [&](const std::string& name) { options.dtype = tenon::dtypeNamed(name); },
         "Of the activations, the cache and the weights that are not quantised; by default the file's")
      ->check(CLI::IsMember({"float32", "float16", "bfloat16"}));
  app.add_option("--quantize", options.quantization.bits, "Quantises float weights as they load, to so many bits")
      ->check(CLI::IsMember({4, 5, 6, 8}));
  app.add_flag("--int8-activations,!--float-activations", options.quantization.int8Activations,
               "Whether products with quantised weights round their inputs; by default they do on the CPU");
  app.add_flag("--exact", options.exact, "Gives the same tokens on cpu and cuda, for the same seed and dtype");
  app.add_option("--threads", options.threads, "On the host")->check(CLI::Range(1, 1024))->capture_default_str();
  app.add_option("--chunk", options.chunk, "The most tokens of the prompt that run at once")->check(atLeast(1));
  app.add_flag("--perplexity", options.printsPerplexity, "Prints the perplexity of the prompt, and generates nothing");
  app.add_flag("--ids", options.printsIds, "Prints token ids, not text: a line for the prompt, and one for the rest");
  app.add_option("--logits", options.logits, "Saves the logits of each generated token")->type_name("OUT.npy");
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
}

}  // namespace generate
