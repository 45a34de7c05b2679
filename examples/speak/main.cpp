#include <chrono>
#include <cstdio>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <sndfile.hh>
#include <tenon/format.hpp>
#include <tenon/onnx.hpp>
#include <tenon/tenon.hpp>

#include "speak/voice.hpp"

namespace {

struct Options {
  std::string model;
  std::string phonemes;
  std::string output = "speech.wav";
  std::string backend = "auto";
  std::int64_t speaker = 0;
  float speed = 1;
  float variation = 1;
  std::optional<std::uint64_t> seed;
};

void writeWav(const std::string& path, const std::vector<float>& samples, int rate) {
  SndfileHandle file(path, SFM_WRITE, SF_FORMAT_WAV | SF_FORMAT_PCM_16, 1, rate);
  file.command(SFC_SET_CLIPPING, nullptr, SF_TRUE);
  if (file.error() != 0 || file.write(samples.data(), std::ssize(samples)) != std::ssize(samples))
    throw std::runtime_error(fmt::format("cannot write {}: {}", path, file.strError()));
}

void run(const Options& options) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const speak::Voice voice(options.model + ".json");
  const std::vector<std::int64_t> ids = voice.idsOf(options.phonemes);
  if (options.speaker >= voice.speakers)
    throw std::runtime_error(fmt::format("the voice's speakers are 0 to {}", voice.speakers - 1));
  const tenon::TensorOptions host{.device = "cpu"};
  const std::vector scales{voice.noise * options.variation, voice.lengthScale / options.speed,
                           voice.durationNoise * options.variation};
  tenon::onnx::Tensors inputs{{"input", tenon::tensor(ids, {1, std::ssize(ids)}, host)},
                              {"input_lengths", tenon::full({1}, ids.size(), host)},
                              {"scales", tenon::tensor(scales, host)}};
  if (voice.speakers > 1) inputs.emplace("sid", tenon::full({1}, options.speaker, host));

  const auto start = Clock::now();
  const tenon::onnx::Model model(options.model, tenon::Device(options.backend), {.seed = options.seed});
  const auto loaded = Clock::now();
  const auto samples = model.run(inputs).at("output").toVector<float>();
  const auto spoken = Clock::now();

  writeWav(options.output, samples, voice.sampleRate);
  fmt::print("{}: {:.2f} s of speech, made on {} in {:.0f} ms, after {:.0f} ms to load the voice\n", options.output,
             static_cast<double>(samples.size()) / voice.sampleRate, model.device(),
             Milliseconds(spoken - loaded).count(), Milliseconds(loaded - start).count());
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Speaks a line of phonemes into a WAV file, with a Piper voice.");
  app.option_defaults()->always_capture_default();
  app.add_option("voice", options.model, "A Piper model, with its .onnx.json beside it")->required()->type_name("FILE");
  app.add_option("phonemes", options.phonemes, "In IPA, as `espeak-ng -q --ipa` writes it")->required();
  app.add_option("-o,--output", options.output)->type_name("OUT.wav");
  app.add_option("--backend", options.backend, "A device: cpu, cuda, a list such as cuda,cpu, or auto")
      ->type_name("DEVICE");
  app.add_option("--speaker", options.speaker, "For a voice that has several")->check(CLI::NonNegativeNumber);
  app.add_option("--speed", options.speed)->check(CLI::Range(0.1, 10.0));
  app.add_option("--variation", options.variation, "Scales the voice's noise; at 0 every run is the same")
      ->check(CLI::Range(0.0, 2.0));
  app.add_option("--seed", options.seed, "Makes the noise repeat");
  CLI11_PARSE(app, argc, argv);
  run(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "speak: %s\n", error.what());
  return 1;
}
