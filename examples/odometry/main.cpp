#include <cstdint>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>

#include <CLI/CLI.hpp>
#include <tenon/format.hpp>

#include "odometry/network.hpp"

namespace {

struct Options {
  std::string backend = "auto";
  std::string weights;
  std::string samples;
  std::uint64_t seed = 1;
};

tenon::Tensor samplesFor(const Options& options, tenon::Device device) {
  using odometry::kAllChannels;
  using odometry::kSamples;
  if (options.samples.empty()) {
    return tenon::Generator(~options.seed).uniform({1, kAllChannels, kSamples}, -1, 1, {.device = device});
  }
  tenon::Tensor samples = tenon::load(options.samples, {tenon::DType::Float32, device});
  if (samples.rank() == 2) samples = samples.unsqueeze(0);
  if (samples.rank() != 3 || samples.size(1) != kAllChannels) {
    throw std::runtime_error(
        fmt::format("{}: it is {}, not [batch, {}, time]", options.samples, samples.shape(), kAllChannels));
  }
  return samples;
}

void run(const Options& options) {
  const tenon::Device device(options.backend);
  odometry::Weights weights(options.weights, options.seed, device);
  const auto network = tenon::compile(odometry::Network(weights));
  const tenon::Tensor samples = samplesFor(options, device);
  fmt::print("Device: {} ({})\n", device, device.description());
  for (std::int64_t item = 0; item < samples.size(0); ++item) {  // One window at a time, as they would arrive.
    const auto [translation, rotation] = network(samples[item].unsqueeze(0));
    fmt::print("Translation {:.6f}, rotation {:.6f}\n", fmt::join(translation.toVector<float>(), " "),
               fmt::join(rotation.toVector<float>(), " "));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Estimates motion from inertial samples, with convolutions and bidirectional LSTMs.");
  app.add_option("--backend", options.backend,
                 "A device: cpu, cuda, cuda:1, reference, a list such as cuda,cpu, or auto")
      ->capture_default_str()
      ->type_name("DEVICE");
  app.add_option("--weights", options.weights,
                 "A safetensors file, or a folder of flat float32 files; by default random")
      ->type_name("PATH");
  app.add_option("--seed", options.seed, "For the weights and samples that are not given")->capture_default_str();
  app.add_option("samples", options.samples,
                 "[batch, 10, time]: orientation, angular velocity and acceleration; by default random")
      ->type_name("FILE.npy");
  CLI11_PARSE(app, argc, argv);
  run(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "odometry: %s\n", error.what());
  return 1;
}
