#include <algorithm>
#include <vector>

#include <tenon/kernels/integer.hpp>

#include "kernels/activation.hpp"
#include "kernels/elements.hpp"

namespace tenon::reference {
namespace {

std::int64_t integerAt(const std::optional<Tensor>& x, std::int64_t at) {
  return x ? Elements(*x).get<std::int64_t>(at) : 0;
}

/// The window of one place, less the zero point, as [taps, channels]. Places count on through the batch.
std::vector<std::int32_t> windowAt(std::int64_t place, const Tensor& out, const Tensor& x,
                                   const kernels::Windows& windows, std::int64_t zeroPoint) {
  const std::int64_t channels = x.size(1);
  std::vector<std::int32_t> window(windows.kernel.product() * channels);
  for (std::int64_t tap = 0; tap < windows.kernel.product(); ++tap) {
    std::int64_t places = place;
    std::int64_t taps = tap;
    std::int64_t start = 0;
    bool isInside = true;
    for (int axis = windows.rank() - 1; axis >= 0; --axis) {
      const std::int64_t cell = places % out.size(axis + 2) * windows.stride[axis] +
                                taps % windows.kernel[axis] * windows.dilation[axis] - windows.before[axis];
      isInside = isInside && cell >= 0 && cell < x.size(axis + 2);
      start += cell * x.strides()[axis + 2];
      places /= out.size(axis + 2);
      taps /= windows.kernel[axis];
    }
    for (std::int64_t c = 0; isInside && c < channels; ++c)
      window[tap * channels + c] =
          static_cast<std::int32_t>(integerAt(x, places * x.strides()[0] + start + c) - zeroPoint);
  }
  return window;
}

bool integerConv(Context& /*context*/, Tensor& out, const Tensor& x, const kernels::IntegerWeight& weight,
                 const kernels::Windows& windows, const kernels::Requantization& given,
                 const kernels::Epilogue& epilogue) {
  if (!kernels::IntegerConv::takes(out.dtype(), epilogue)) return false;
  if (backend::isDryRun()) return true;
  constexpr std::int64_t kWidth = kernels::IntegerWeight::kPanelOutputs;
  const std::int64_t outputs = out.size(1);
  const std::int64_t inputs = weight.shape[1];
  const std::int64_t stacked = outputs / weight.panels.size(0);
  const Strides& strides = weight.panels.strides();
  const auto sumOf = [&](const std::vector<std::int32_t>& window, std::int64_t output) {
    const std::int8_t* const filter = backend::data<std::int8_t>(weight.panels) + output / stacked * strides[0] +
                                      output % stacked / kWidth * strides[1] + output % stacked % kWidth * 4;
    const std::int32_t* values = window.data() + output / (outputs / weight.groups) * inputs;
    const std::int64_t zeroPoint = integerAt(given.weightZeroPoints, output);
    std::int64_t sum = integerAt(given.bias, output);
    for (std::int64_t k = 0, depth = weight.depth(); k < depth; values += x.size(1)) {
      for (std::int64_t c = 0; c < inputs; ++c, ++k)
        sum += values[c] * (filter[k / 4 * 4 * kWidth + k % 4] - zeroPoint);
    }
    return static_cast<std::int32_t>(sum);
  };

  const Elements results(out);
  const auto floatAt = [](const std::optional<Tensor>& term, std::int64_t at, float otherwise) {
    return term ? backend::data<float>(*term)[at] : otherwise;
  };
  for (std::int64_t place = 0; place < out.size() / outputs; ++place) {
    const auto window = windowAt(place, out, x, windows, integerAt(given.inputZeroPoint, 0));
    for (std::int64_t output = 0, at = place * outputs; output < outputs; ++output, ++at) {
      const std::int32_t sum = sumOf(window, output);
      const float scale = floatAt(given.inputScale, 0, 1) * floatAt(given.scales, output, 1);
      if (out.dtype() == DType::Float32) {
        const double value =
            double{scale} * sum + floatAt(epilogue.bias, output, 0) + floatAt(epilogue.residual, at, 0);
        results.set(at, activated(value, epilogue.activation, DType::Float32));
      } else {
        results.set(at, out.dtype() == DType::Int32 ? sum : given.range.codeOf(sum, scale));
      }
    }
  }
  return true;
}

template <class T>
bool addCodes(Context& /*context*/, Tensor& out, const Tensor& a, const Tensor& b, const kernels::CodeSum& sum) {
  if (backend::isDryRun()) return true;
  std::transform(backend::data<T>(a), backend::data<T>(a) + a.size(), backend::data<T>(b), backend::data<T>(out),
                 [&](T x, T y) { return static_cast<T>(sum.codeOf(x, y)); });
  return true;
}

const Registrar<kernels::IntegerConv> integerConvRegistrar(kName, kernels::IntegerConv::kResults, integerConv);
const Registrar<kernels::AddCodes> addSignedRegistrar(kName, {DType::Int8}, addCodes<std::int8_t>);
const Registrar<kernels::AddCodes> addUnsignedRegistrar(kName, {DType::UInt8}, addCodes<std::uint8_t>);

}  // namespace
}  // namespace tenon::reference
