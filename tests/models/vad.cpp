#include <cstdlib>

#include "support/tensors.hpp"
#include "vad/audio.hpp"
#include "vad/stream.hpp"

namespace tenon::test {
namespace {

TEST_CASE("the voice detector gives Silero's probabilities, whole, window by window and compiled", "[vad]") {
  const char* data = std::getenv("TENON_TEST_DATA");
  if (data == nullptr) SKIP("TENON_TEST_DATA is not set");
  const auto folder = std::filesystem::path(data) / "silero";
  const vad::Model model(TensorFile(folder / "silero_vad_16k.safetensors"), device());
  Tensor samples;
  vad::readAudio(folder / "speech.wav", vad::kSampleRate, SIZE_MAX, [&](auto all) { samples = tensor(all, like()); });
  const Tensor expected = load(folder / "speech_probabilities.npy");

  vad::Model::State state;
  expectClose(model(samples, state), expected, 1e-5);

  state = {};
  std::vector<Tensor> pieces;
  for (std::int64_t first = 0; first < samples.size(); first += vad::kWindow) {
    pieces.push_back(model(samples.slice(0, {first, first + vad::kWindow}), state));
  }
  expectClose(concat(pieces), expected, 1e-5);

  vad::Stream stream(model, device());
  std::vector<float> streamed;
  vad::readAudio(folder / "speech.wav", vad::kSampleRate, vad::kWindow,
                 [&](auto window) { streamed.push_back(stream(window)); });
  expectClose(tensor(streamed, like()), expected, 1e-5);
}

}  // namespace
}  // namespace tenon::test
