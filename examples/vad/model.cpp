#include "vad/model.hpp"

namespace vad {

using tenon::Tensor;

constexpr int kBins = 129;
constexpr std::array kStrides{1, 2, 2, 1};

namespace {

/// A copy that cannot change, so that a backend need arrange it for its kernels only once.
Tensor frozen(const Tensor& weight) {
  Tensor copy = weight.clone();
  copy.freeze();
  return copy;
}

}  // namespace

Model::Model(const tenon::TensorFile& weights, tenon::Device device)
    : Model([&](const std::string& name) { return weights.load(name, {tenon::DType::Float32, device}); }) {}

Model::Model(const std::function<Tensor(const std::string&)>& load)
    : fourier_(frozen(load("stft_conv.weight").squeeze(1))),
      lstm_(tenon::Cell::Lstm, {{load("lstm_cell.weight_ih"), load("lstm_cell.weight_hh"), load("lstm_cell.bias_ih"),
                                 load("lstm_cell.bias_hh")}}),
      head_{load("final_conv.weight").squeeze(2), load("final_conv.bias")} {
  for (std::size_t i = 0; i < encoder_.size(); ++i) {
    const std::string name = "conv" + std::to_string(i + 1);
    // The weights lie channels-last, as the spectrum does.
    encoder_[i] = {frozen(load(name + ".weight").transpose()).transpose(), load(name + ".bias")};
  }
}

Tensor Model::operator()(const Tensor& samples, State& state) const {
  if (samples.size() == 0) return samples;
  const auto silence = [&](std::int64_t count) { return tenon::zeros({count}, {.device = samples.device()}); };
  const Tensor signal = tenon::concat({state.context ? *state.context : silence(kContext), samples,
                                       silence((kWindow - samples.size() % kWindow) % kWindow)});
  const Tensor windows =
      pad(signal.slidingWindows(0, kContext + kWindow, kWindow), {{0, kContext}}, {tenon::PadMode::Reflect});

  // A window's frames overlap, so they are a batch of matrices that needs no copy only when the frames come first.
  const Tensor frames = windows.slidingWindows(1, 256, 128).transpose(0, 1);
  Tensor spectrum = linear(frames, fourier_).transpose(0, 1);  // [windows, frames, real and imaginary]
  spectrum *= spectrum;
  Tensor x({spectrum.size(0), spectrum.size(1), kBins}, spectrum.dtype(), spectrum.device());
  add(spectrum.slice(2, {.stop = kBins}), spectrum.slice(2, {.start = kBins}), x);
  x = sqrt(x, x).transpose();
  for (std::size_t i = 0; i < encoder_.size(); ++i) {
    x = conv(x, encoder_[i].weight,
             {.bias = encoder_[i].bias, .stride = kStrides[i], .padding = 1, .activation = tenon::Activation::Relu});
  }

  const auto [output, memory] = lstm_(x.transpose(), {state.memory});  // The windows are one sequence.
  state = {signal.slice(0, {.start = -kContext}), memory};
  return linear(relu(output), head_.weight, {head_.bias, tenon::Activation::Sigmoid}).view({-1});
}

}  // namespace vad
