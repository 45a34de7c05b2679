#include <chrono>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <tenon/format.hpp>

#include "vad/audio.hpp"
#include "vad/model.hpp"
#include "vad/report.hpp"
#include "vad/stream.hpp"

namespace {

struct Options {
  std::string backend = "auto";
  std::string weights;
  std::string probabilities;
  bool streams = false;
  std::string audio = std::filesystem::read_symlink("/proc/self/exe").replace_filename("speech.flac");
};

/// A minute or so at a time, so that memory does not grow with the recording.
constexpr std::size_t kPiece = std::size_t{2048} * vad::kWindow;

void run(const Options& options) {
  const tenon::Device device(options.backend);
  const vad::Model model(tenon::TensorFile(options.weights), device);
  vad::Model::State state;
  vad::Stream stream(model, device);
  std::vector<float> probabilities;
  double seconds = 0;
  std::chrono::duration<double, std::milli> taken{};
  vad::readAudio(
      options.audio, vad::kSampleRate, options.streams ? vad::kWindow : kPiece, [&](std::span<const float> samples) {
        const auto start = std::chrono::steady_clock::now();
        const auto found = options.streams ? std::vector{stream(samples)}
                                           : model(tenon::tensor(samples, {.device = device}), state).toVector<float>();
        taken += std::chrono::steady_clock::now() - start;
        probabilities.insert(probabilities.end(), found.begin(), found.end());
        seconds += static_cast<double>(samples.size()) / vad::kSampleRate;
      });

  fmt::print("Device:   {} ({})\n", device, device.description());
  vad::printReport(probabilities, seconds);
  fmt::print("Time:     {:.1f} ms for {:.2f} s of audio, with the first call's set-up\n", taken.count(), seconds);
  if (!options.probabilities.empty()) save(options.probabilities, tenon::tensor(probabilities, {.device = "cpu"}));
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Finds the speech in a recording, with Silero's voice activity detector.");
  app.add_option("--backend", options.backend,
                 "A device: cpu, cuda, cuda:1, reference, a list such as cuda,cpu, or auto")
      ->capture_default_str()
      ->type_name("DEVICE");
  app.add_option("--weights", options.weights, "silero_vad_16k.safetensors; ./dev demo downloads it")
      ->required()
      ->type_name("FILE");
  app.add_option("--probabilities", options.probabilities, "Saves the probability of speech in each 32 ms")
      ->type_name("OUT.npy");
  app.add_flag("--stream", options.streams, "Takes one window at a time, as for live audio");
  app.add_option("audio", options.audio, "WAV, FLAC, Ogg or MP3, of any rate and channels; by default a sample")
      ->type_name("FILE");
  CLI11_PARSE(app, argc, argv);
  run(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "vad: %s\n", error.what());
  return 1;
}
