#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include <tenon/kernels/index.hpp>
#include <tenon/kernels/optional_data.hpp>
#include <tenon/kernels/quantized.hpp>

#include "kernels/activation.hpp"
#include "kernels/elements.hpp"

namespace tenon::reference {
namespace {

/// The values of one output, and then those of its padding.
std::vector<float> valuesOfOutput(const kernels::QuantizedView& matrix, std::int64_t output) {
  const int step = 1 << std::min(matrix.format.groupLog2, 5);
  std::vector<float> values(matrix.blocks * kernels::kBlockInputs);
  for (std::int64_t k = 0; k < std::ssize(values); k += step) matrix.read(&values[k], output, k, step);
  return values;
}

template <class T>
bool dequantizeRows(Context& /*context*/, Tensor& out, const kernels::QuantizedPanels& matrix,
                    const std::optional<Tensor>& indices) {
  if (backend::isDryRun()) return true;
  const std::span<const std::int64_t> named(kernels::dataOrNull<std::int64_t>(indices), indices ? out.size(0) : 0);
  for (const std::int64_t index : named) kernels::requireInRange("embedding", index, matrix.outputs);
  const kernels::QuantizedView view(matrix);
  for (std::int64_t row = 0; row < out.size(0); ++row) {
    const std::vector<float> values =
        valuesOfOutput(view, indices ? (named[row] + matrix.outputs) % matrix.outputs : row);
    std::transform(values.begin(), values.begin() + matrix.inputs, backend::data<T>(out) + row * matrix.inputs,
                   [](float value) { return cast<T>(value); });
  }
  return true;
}

void roundToInt8(std::span<double> block) {
  float magnitude = kernels::kMinBlockMagnitude;
  for (const double value : block) magnitude = kernels::Maximum::apply(magnitude, std::abs(cast<float>(value)));
  for (double& value : block) value = double{std::rint(cast<float>(value) * (127 / magnitude))} * (magnitude / 127);
}

bool quantizedLinear(Context& /*context*/, Tensor& out, const Tensor& x, const kernels::QuantizedPanels& weight,
                     const kernels::Epilogue& epilogue) {
  if (backend::isDryRun()) return true;
  const auto& [bias, activation, residual] = epilogue;
  const std::int64_t depth = weight.inputs;
  std::vector<double> rows(x.size());
  for (std::int64_t i = 0; i < x.size(); ++i) rows[i] = Elements(x).get(i);
  for (std::int64_t at = 0, count = 0; weight.quantizesActivations && at < x.size(); at += count) {
    count = std::min(kernels::kBlockInputs, depth - at % depth);
    roundToInt8(std::span(rows).subspan(at, count));
  }
  const Elements results(out);
  for (std::int64_t output = 0; output < weight.outputs; ++output) {
    const std::vector<float> values = valuesOfOutput(kernels::QuantizedView(weight), output);
    for (std::int64_t row = 0; row < x.size(0); ++row) {
      const std::int64_t at = row * weight.outputs + output;
      double sum = bias ? Elements(*bias).get(output) : 0;
      for (std::int64_t k = 0; k < depth; ++k) sum += rows[row * depth + k] * values[k];
      results.set(at, residual ? sum + Elements(*residual).get(at) : sum);
      results.set(at, activated(results.get(at), activation, out.dtype()));
    }
  }
  return true;
}

const Registrar<kernels::QuantizedLinear> quantizedLinearRegistrar(kName, dtypesOf(Domain::Floats), quantizedLinear);
const backend::Startup quantizedStartup([] {
  kernels::registerEach<kernels::DequantizeRows, Domain::Floats>(kName, []<class T>() { return dequantizeRows<T>; });
});

}  // namespace
}  // namespace tenon::reference
