#include "vad/stream.hpp"

namespace vad {
namespace {

using tenon::Tensor;

auto makeStep(const Model& model, tenon::Device device) {
  const auto zeros = [&](const tenon::Shape& shape) { return tenon::zeros(shape, {.device = device}); };
  return [model, context = zeros({kContext}), hidden = zeros({1, 1, kUnits}),
          cell = zeros({1, 1, kUnits})](const Tensor& window) mutable {
    Model::State state{context, {{hidden, cell}}};
    Tensor probability = model(window, state);
    context.copyCast(state.context.value());
    hidden.copyCast(state.memory.value().hidden);
    cell.copyCast(state.memory.value().cell.value());
    return probability;
  };
}

}  // namespace

Stream::Stream(const Model& model, tenon::Device device)
    : window_({kWindow}, tenon::DType::Float32, device),
      probability_({1}, tenon::DType::Float32, device),
      step_(makeStep(model, device)) {}

float Stream::operator()(std::span<const float> window) {
  if (window.size() < kWindow) window_.fill(0);
  window_.copyCast(window.data(), tenon::DType::Float32, std::ssize(window));
  step_.into(window_, probability_);
  return probability_.item<float>();
}

}  // namespace vad
