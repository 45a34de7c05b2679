// A complex number is a last axis of 2, and a real one may be a last axis of 1. A short transform is one product. A
// long one is split into short ones, after Cooley and Tukey, or, if its length has no small factor, made a convolution,
// after Bluestein. Both take n log n.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

constexpr std::int64_t kMaxProductLength = 256;
constexpr std::int64_t kMaxRadix = 64;

Tensor complexOf(const Tensor& real, const Tensor& imaginary) { return stack({real, imaginary}, -1); }
Tensor realOf(const Tensor& z) { return z.select(-1, 0); }
Tensor imaginaryOf(const Tensor& z) { return z.select(-1, 1); }

/// `b` is complex.
Tensor complexProduct(const Tensor& a, const Tensor& b) {
  if (a.size(-1) == 1) return a * b;
  return complexOf(realOf(a) * realOf(b) - imaginaryOf(a) * imaginaryOf(b),
                   realOf(a) * imaginaryOf(b) + imaginaryOf(a) * realOf(b));
}

/// The unscaled transform in one direction, of [rows, length, 1 or 2].
class Fourier {
 public:
  explicit Fourier(bool isInverse) : sign_(isInverse ? 1 : -1) {}

  /// Gives the first `bins` of each row's.
  [[nodiscard]] Tensor operator()(const Tensor& x, std::int64_t bins) const {
    const std::int64_t length = x.size(1);
    if (length <= kMaxProductLength) return byProduct(x, bins);
    // The largest factor that is small enough, or else a prime one that one product can take.
    std::int64_t radix = std::min(kMaxRadix, static_cast<std::int64_t>(std::sqrt(static_cast<double>(length))));
    while (length % radix != 0) --radix;
    for (std::int64_t prime = kMaxRadix; radix == 1 && prime <= kMaxProductLength; ++prime)
      radix = length % prime == 0 ? prime : 1;
    return (radix > 1 ? bySplitting(x, radix) : byConvolution(x)).slice(1, {.stop = bins});
  }

 private:
  /// What `make` gives on the host, as a constant that suits `x`.
  template <class Make>
  static Tensor constantFor(const Tensor& x, const Make& make) {
    return Call::precomputed([&] { return make().to(x.device(), x.dtype()); });
  }

  /// The `order`th root of unity to those powers, in float64. The 1e-16 that a quarter turn has for 0 is left there:
  /// a bin of a steady signal could otherwise be exactly 0, and exporters write its phase as atan(imaginary / real).
  [[nodiscard]] Tensor roots(const Tensor& powers, std::int64_t order) const {
    const Tensor angles =
        arange(order, {DType::Float64, hostDevice()}) * (sign_ * 2 * std::numbers::pi / static_cast<double>(order));
    return take(complexOf(cos(angles), sin(angles)), powers % order, 0);
  }

  [[nodiscard]] static Tensor timesTable(std::int64_t rows, std::int64_t columns) {
    return iota(rows, hostDevice()).unsqueeze(1) * iota(columns, hostDevice());
  }

  [[nodiscard]] Tensor byProduct(const Tensor& x, std::int64_t bins) const {
    const Tensor basis = constantFor(x, [&] {
      const Tensor forReal = roots(timesTable(x.size(1), bins), x.size(1));
      if (x.size(2) == 1) return flattened(forReal, 1);
      return flattened(stack({forReal, complexOf(-imaginaryOf(forReal), realOf(forReal))}, 1), 2);
    });
    return matmul(flattened(x, 1), basis).view({x.size(0), bins, 2});
  }

  /// Each row is a matrix of [radix, rest]: its columns are transformed, turned, and then its rows.
  [[nodiscard]] Tensor bySplitting(const Tensor& x, std::int64_t radix) const {
    const std::int64_t rows = x.size(0);
    const std::int64_t rest = x.size(1) / radix;
    const Tensor columns =
        x.reshape({rows, radix, rest, x.size(2)}).transpose(1, 2).reshape({rows * rest, radix, x.size(2)});
    const Tensor twiddles = constantFor(x, [&] { return roots(timesTable(radix, rest), x.size(1)); });
    const Tensor turned =
        complexProduct(byProduct(columns, radix).view({rows, rest, radix, 2}).transpose(1, 2), twiddles);
    const Tensor spectra = (*this)(turned.view({rows * radix, rest, 2}), rest);
    return spectra.reshape({rows, radix, rest, 2}).transpose(1, 2).reshape({rows, x.size(1), 2});
  }

  /// Since 2jk = j² + k² - (k - j)², it is a convolution with a chirp, which is done at a length that is a power of 2.
  [[nodiscard]] Tensor byConvolution(const Tensor& x) const {
    const std::int64_t length = x.size(1);
    const auto padded = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * length - 1)));
    const auto chirpAt = [&](const Tensor& places, int sign) { return roots(places * places * sign, 2 * length); };
    const Tensor chirp = constantFor(x, [&] { return chirpAt(iota(length, hostDevice()), 1); });
    const Tensor response = constantFor(x, [&] {
      const Tensor places = iota(padded, hostDevice());
      const Tensor wide = chirpAt(minimum(places, padded - places), -1).unsqueeze(0);
      return Fourier(false)(isExact() ? wide.to(x.dtype()) : wide, padded) / padded;  // It has no float64 products.
    });
    const Tensor spectrum = Fourier(false)(pad(complexProduct(x, chirp), {{0, padded - length}, {0, 0}}), padded);
    return complexProduct(Fourier(true)(complexProduct(spectrum, response), length), chirp);
  }

  double sign_;
};

void requireSignal(const Tensor& x, int leastRank, int maxRank) {
  requireRank("the signal", x, leastRank, maxRank);
  if (x.size(-1) != 1 && x.size(-1) != 2)
    fail<ShapeError>("the signal is {}, whose last axis is not 1 or 2", x.shape());
}

std::int64_t checkedLength(std::string_view name, std::int64_t length) {
  if (length < 1 || length > INT32_MAX / 2) fail<ValueError>("the {} is {}", name, length);
  return length;
}

/// Cuts the rows to a length, or pads them with zeros.
Tensor withLength(const Tensor& x, std::int64_t length) {
  return length <= x.size(1) ? x.slice(1, {.stop = length}) : pad(x, {{0, length - x.size(1)}, {0, 0}});
}

/// The whole spectrum of a real signal, from its first half.
Tensor mirrored(const Tensor& given, std::int64_t length) {
  const Tensor half = withLength(given, length / 2 + 1);
  const Tensor rest = half.slice(1, {1, (length + 1) / 2}).flip(1);
  return concat({half, half.size(2) == 1 ? rest : complexOf(realOf(rest), -imaginaryOf(rest))}, 1);
}

Kernel loadDft(NodeInfo& node) {
  return [isInverse = node.flag("inverse"), isOneSided = node.flag("onesided"),
          given = std::int64_t{node.opset < 20 ? node.axis(1) : -2}](Call& in) {
    requireSignal(in[0], 2, kMaxRank);
    const int last = in[0].rank() - 2;
    const int axis = axisOf(in.value(2, given), in[0].rank());
    if (axis > last) throw ShapeError("the axis is the last, which holds the real and the imaginary part");
    const Tensor lines = movedAxis(widened(in[0]), axis, last);
    const bool givesReal = isInverse && isOneSided;
    const std::int64_t length =
        checkedLength("length", in.value(1, givesReal ? 2 * (lines.size(last) - 1) : lines.size(last)));
    const Tensor rows = lines.reshape({flattened(lines, last).size(0), lines.size(last), lines.size(-1)});
    Tensor y = Fourier(isInverse)(givesReal ? mirrored(rows, length) : withLength(rows, length),
                                  isOneSided && !isInverse ? length / 2 + 1 : length);
    if (isInverse) y = y.slice(2, {.stop = givesReal ? 1 : 2}) / length;
    Shape shape = lines.shape();
    shape[last] = y.size(1);
    shape[-1] = y.size(2);
    return asDType(movedAxis(y.reshape(shape), last, axis), in[0].dtype());
  };
}

Kernel loadStft(NodeInfo& node) {
  return [isOneSided = node.flag("onesided", true)](Call& in) {
    const Tensor signal = widened(in[0].rank() == 2 ? in[0].unsqueeze(2) : in[0]);  // PyTorch leaves the last axis out.
    requireSignal(signal, 3, 3);
    const std::int64_t length = checkedLength("frame length", in.value(3, in.has(2) ? in[2].size() : signal.size(1)));
    Tensor frames = signal.slidingWindows(1, length, checkedLength("frame step", in.value(1))).transpose();
    if (in.has(2)) {
      requireShape("the window", in[2], {length});
      frames = frames * in[2].unsqueeze(1);
    }
    const std::int64_t bins = isOneSided ? length / 2 + 1 : length;
    const Tensor y = Fourier(false)(frames.reshape({frames.size(0) * frames.size(1), length, frames.size(3)}), bins);
    return asDType(y.reshape({frames.size(0), frames.size(1), bins, 2}), in[0].dtype());
  };
}

}  // namespace

Operators fourierOperators() {
  return {
      {"DFT", {.since = 17, .minInputs = 1, .maxInputs = 3, .load = loadDft, .hostInputs = {1, 2}, .grows = true}},
      {"STFT", {17, 2, 4, loadStft, /*hostInputs=*/{1, 3}}},
  };
}

}  // namespace tenon::onnx
