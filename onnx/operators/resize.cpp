#include <algorithm>
#include <cmath>

#include <tenon/kernels/resize.hpp>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

enum class Mode { Nearest, Linear, Cubic };
enum class Coordinates { HalfPixel, Symmetric, PyTorch, AlignCorners, Asymmetric, CropAndResize, TensorFlowNearest };
enum class Rounding { PreferFloor, PreferCeil, Floor, Ceil, Opset10 };
enum class Aspect { Stretch, NotLarger, NotSmaller };

struct Axis {
  std::int64_t from;
  std::int64_t to;
  double scale = 1;
  double start = 0;  ///< Of the region, as a share of the axis.
  double end = 1;
};

struct ResizePlan {
  std::vector<kernels::ResizedAxis> axes;
  std::vector<Tensor> outsides;  ///< Masks that broadcast to the result, of the places that lie outside the image.
};

class Resize {
 public:
  /// Upsample is the older name of opset 10's Resize. Before opset 9 its scales are an attribute.
  Resize(NodeInfo& node, bool isUpsample)
      : mode_(node.choice<Mode>("mode", {"nearest", "linear", "cubic"})),
        coordinates_(
            node.choice<Coordinates>("coordinate_transformation_mode",
                                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                      "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"})),
        rounding_(node.choice<Rounding>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        aspect_(node.choice<Aspect>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})),
        axes_(dimsOf(node.integers("axes"))),
        antialiases_(node.flag("antialias")),
        excludesOutside_(node.flag("exclude_outside")),
        cubic_(node.number("cubic_coeff_a", -0.75)),
        outsideValue_(node.number("extrapolation_value", 0)) {
    if (node.opset >= 11 && !isUpsample) return;
    if (node.opset < 9) scales_ = node.required<Numbers>("scales");
    coordinates_ = Coordinates::Asymmetric;
    rounding_ = Rounding::Opset10;
  }

  Outputs operator()(Call& in) const {
    const auto [axes, outsides] = Call::precomputed([&] { return plan(in); });
    const DType dtype = in[0].dtype();
    Tensor x = kernels::resize(in[0], axes);
    for (const Tensor& isOutside : outsides) x = where(isOutside, full({}, outsideValue_, like(x)), x);
    return asDType(isFloat(dtype) || x.dtype() == dtype ? x : round(x), dtype);
  }

 private:
  [[nodiscard]] ResizePlan plan(Call& in) const {
    const auto list = [&](std::size_t input) { return in.values<double>(input); };
    const Tensor& x = in.like(0);
    const Axes listed = axes_.empty() ? axesBetween(0, x.rank()) : axes_;
    const Numbers scales = !scales_.empty() ? scales_ : list(rounding_ == Rounding::Opset10 ? 1 : 2);
    const Numbers sizes = list(3);
    const Numbers region = coordinates_ == Coordinates::CropAndResize ? list(1) : Numbers();
    const std::size_t count = listed.size();
    if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != count ||
        (!region.empty() && region.size() != 2 * count)) {
      fail<ValueError>("the scales {}, sizes {} and region {} do not suit the axes {}; give scales or sizes", scales,
                       sizes, region, listed);
    }
    if (!std::ranges::all_of(region, [](double end) { return std::isfinite(end); }))
      fail<ValueError>("the region is {}", region);
    const auto extentOf = [&](std::size_t i) { return static_cast<double>(x.size(axisOf(listed[i], x.rank()))); };
    Numbers ratios = scales;
    for (std::size_t i = 0; i < sizes.size(); ++i) ratios.push_back(sizes[i] / extentOf(i));
    const bool keepsAspect = !sizes.empty() && aspect_ != Aspect::Stretch;
    if (keepsAspect)
      ratios.assign(count, aspect_ == Aspect::NotLarger ? std::ranges::min(ratios) : std::ranges::max(ratios));

    ResizePlan all;
    for (std::size_t i = 0; i < count; ++i) {
      const double scaled = ratios[i] * extentOf(i);
      // A scale such as 0.7 is a float a little below that, so the product is rounded to a float too.
      const double length = keepsAspect     ? std::floor(scaled + 0.5)
                            : sizes.empty() ? std::floor(static_cast<float>(scaled))
                                            : sizes[i];
      if (!(length >= 0 && length <= INT32_MAX) || (extentOf(i) == 0 && length > 0))
        fail<ValueError>("an axis of {} cannot become one of {}", extentOf(i), length);
      const Axis axis{static_cast<std::int64_t>(extentOf(i)), static_cast<std::int64_t>(length), ratios[i],
                      region.empty() ? 0 : region[i], region.empty() ? 1 : region[i + count]};
      if (axis.from > 0 && (axis.scale != 1 || axis.start != 0 || axis.end != 1))
        addAxis(all, axis, axisOf(listed[i], x.rank()), x, in.device());
    }
    return all;
  }

  /// Where result `i` lies among the elements.
  [[nodiscard]] double source(const Axis& axis, double i) const {
    const auto last = static_cast<double>(axis.from - 1);
    const double length = axis.scale * static_cast<double>(axis.from);
    const double centred = (i + 0.5) / axis.scale - 0.5;
    const auto steps = static_cast<double>(axis.to - 1);  // The corners are those of the result, whatever the scale.
    switch (coordinates_) {
      case Coordinates::HalfPixel: return centred;
      case Coordinates::Symmetric: return centred + (last + 1) / 2 * (1 - static_cast<double>(axis.to) / length);
      case Coordinates::PyTorch: return axis.to > 1 ? centred : 0;
      case Coordinates::AlignCorners: return axis.to > 1 ? i * last / steps : 0;
      case Coordinates::Asymmetric: return i / axis.scale;
      case Coordinates::TensorFlowNearest: return centred + 0.5;
      case Coordinates::CropAndResize: break;
    }
    // Unlike a sum of steps, this lands on both ends exactly, so an end of the image is never taken to be outside it.
    return std::lerp(axis.start * last, axis.end * last, axis.to > 1 ? i / steps : 0.5);
  }

  [[nodiscard]] double nearest(double at, double scale) const {
    at = static_cast<float>(at);  // So that a tie stays one when the scale is not exact.
    switch (rounding_) {
      case Rounding::PreferFloor: return std::ceil(at - 0.5);
      case Rounding::PreferCeil: return std::floor(at + 0.5);
      case Rounding::Floor: return std::floor(at);
      case Rounding::Ceil: return std::ceil(at);
      case Rounding::Opset10: break;
    }
    return scale < 1 ? std::ceil(at) : std::floor(at);
  }

  /// A triangle, or Keys's cubic.
  [[nodiscard]] double weightAt(double distance) const {
    const double d = std::abs(distance);
    if (mode_ != Mode::Cubic) return std::max(1 - d, 0.0);
    if (d <= 1) return ((cubic_ + 2) * d - (cubic_ + 3)) * d * d + 1;
    return d < 2 ? cubic_ * (((d - 5) * d + 8) * d - 4) : 0;
  }

  void addAxis(ResizePlan& all, const Axis& axis, int index, const Tensor& x, Device device) const {
    const double narrowing = antialiases_ && axis.to > 0 ? std::min(axis.scale, 1.0) : 1;
    const auto reach = static_cast<std::int64_t>(std::ceil((mode_ == Mode::Cubic ? 2 : 1) / narrowing));
    const std::int64_t count = mode_ == Mode::Nearest ? 1 : 2 * reach;
    const auto last = static_cast<double>(axis.from - 1);
    const Tensor table({3, count, axis.to}, DType::Float64, "cpu");  // A tensor, so that a limit on memory covers it.
    const Access<double> memory(table);
    double* const places = memory.data();
    double* const weights = places + count * axis.to;
    double* const isOutside = weights + count * axis.to;
    for (std::int64_t i = 0; i < axis.to; ++i) {
      const double at = source(axis, static_cast<double>(i));
      isOutside[i] = at < 0 || at > last ? 1 : 0;
      double total = 0;
      for (std::int64_t k = 0; k < count; ++k) {
        const double place =
            mode_ == Mode::Nearest ? nearest(at, axis.scale) : std::floor(at) + static_cast<double>(k + 1 - reach);
        places[k * axis.to + i] = std::clamp(place, 0.0, last);
        total += weights[k * axis.to + i] =
            excludesOutside_ && (place < 0 || place > last) ? 0 : weightAt((place - at) * narrowing);
      }
      for (std::int64_t k = 0; total != 0 && k < count; ++k) weights[k * axis.to + i] /= total;
    }
    if (coordinates_ == Coordinates::CropAndResize)
      all.outsides.push_back(alongAxis(table[2][0].to(device, DType::Bool), index, x.rank()));
    kernels::ResizeTaps taps{table[0].to(device, DType::Int64)};
    if (mode_ != Mode::Nearest)
      taps.weights = table[1].to(device, x.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
    all.axes.push_back({index, taps});
  }

  Mode mode_;
  Coordinates coordinates_;
  Rounding rounding_;
  Aspect aspect_;
  Axes axes_;
  Numbers scales_;
  bool antialiases_;
  bool excludesOutside_;
  double cubic_;
  double outsideValue_;
};

}  // namespace

Operators resizeOperators() {
  const auto resize = [](std::int64_t since, std::size_t maxInputs, bool isUpsample) {
    const auto load = [=](NodeInfo& node) { return Resize(node, isUpsample); };
    return Operator{
        .since = since, .minInputs = 1, .maxInputs = maxInputs, .load = load, .hostInputs = {1, 2, 3}, .grows = true};
  };
  return {{"Resize", resize(10, 4, /*isUpsample=*/false)}, {"Upsample", resize(7, 2, /*isUpsample=*/true)}};
}

}  // namespace tenon::onnx
