// Runs a model on a file of tensors, in exact mode or the default. Without a model, it samples from a seeded decoder.

#include <iostream>

#include <tenon/onnx.hpp>
#include <tenon/tenon.hpp>

namespace {

using namespace tenon;

constexpr std::int64_t kTokens = 64;
constexpr std::int64_t kWidth = 288;
constexpr std::int64_t kHeadWidth = 48;
constexpr std::int64_t kInner = 520;
constexpr std::int64_t kVocabulary = 1100;

Tensor heads(const Tensor& x) { return x.view({x.size(0), 1, -1, kHeadWidth}).transpose(1, 2); }

struct Layer {
  Tensor query, key, value, output, gate, up, down;
  Tensor keys, values;
};

/// Each sequence has a first token and a seed.
std::map<std::string, Tensor> decode(const Tensor& first, const Tensor& seeds) {
  const TensorOptions like{DType::Float32, first.device()};
  const std::int64_t batch = first.size(0);
  Generator generator(0);
  const auto draw = [&](std::int64_t rows, std::int64_t columns) {
    return generator.normal({rows, columns}, 0, 0.06, like);
  };
  const auto cache = [&] { return zeros({batch, 2, kTokens, kHeadWidth}, like); };
  const auto drawLayer = [&] {
    return Layer{draw(kWidth, kWidth),
                 draw(2 * kHeadWidth, kWidth),
                 draw(2 * kHeadWidth, kWidth),
                 draw(kWidth, kWidth),
                 draw(kInner, kWidth),
                 draw(kInner, kWidth),
                 draw(kWidth, kInner),
                 cache(),
                 cache()};
  };
  const std::array layers{drawLayer(), drawLayer()};
  const Tensor table = draw(kVocabulary, kWidth);
  const Tensor frequencies = pow(1e4, arange(kHeadWidth / 2, like) * -2 / kHeadWidth);

  const auto step = compile([&](const Tensor& token, const Tensor& position) {
    const Tensor angles = position.view({-1, 1, 1}).to(DType::Float32) * frequencies;
    const auto turned = [&](const Tensor& x) { return rotaryEmbedding(heads(x), cos(angles), sin(angles)); };
    Tensor x = take(table, token.unsqueeze(1), 0);
    for (const Layer& layer : layers) {
      Tensor h = rmsNorm(x);
      sliceUpdate(layer.keys, turned(linear(h, layer.key)), position, 2);
      sliceUpdate(layer.values, heads(linear(h, layer.value)), position, 2);
      h = attention(turned(linear(h, layer.query)), layer.keys, layer.values,
                    {.causal = true, .lengths = position + 1});
      x = x + linear(h.reshape(x.shape()), layer.output);
      h = rmsNorm(x);
      x = x + linear(silu(linear(h, layer.gate)) * linear(h, layer.up), layer.down);
    }
    return linear(rmsNorm(x), table).squeeze(1);
  });

  std::vector<Tensor> tokens{first};
  std::vector<Tensor> logits;
  for (std::int64_t i = 0; i < kTokens; ++i) {
    const Tensor position = full({batch}, i, {DType::Int64, like.device});
    logits.push_back(step(tokens.back(), position).clone());
    tokens.push_back(sampleLogits(logits.back(), seeds, position, {.temperature = 0.8, .topK = 200, .topP = 0.95}));
  }
  return {{"tokens", stack(tokens, 1)}, {"logits", stack(logits, 1)}};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6 && argc != 7) {
    std::cerr << "Usage: run-exactly DEVICE THREADS exact|default INPUTS OUTPUTS [MODEL]\n";
    return 2;
  }
  const Device device(argv[1]);
  setThreadCount(std::stoi(argv[2]));
  const ExactScope mode(argv[3] == std::string_view("exact"));
  const auto inputs = TensorFile(argv[4]).loadAll({.device = device});
  save(argv[5], argc == 7 ? onnx::Model(argv[6], device).run(inputs) : decode(inputs.at("first"), inputs.at("seeds")));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
