#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include <tenon/access.hpp>
#include <tenon/kernels/quantized.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/quantized_matrix.hpp>
#include <tenon/ops/reduce.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/recorder.hpp"
#include "ops/promotion.hpp"

namespace tenon {
namespace {

using kernels::GroupShift;
using kernels::QuantizedFormat;
using kernels::QuantizedRow;

constexpr std::string_view kMatrixOp = "QuantizedMatrix";

QuantizedFormat checkedFormat(const Shape& shape, int bits, std::int64_t groupSize, GroupShift shift) {
  if (shape.size() != 2) fail<ShapeError>(kMatrixOp, "it takes [outputs, inputs], not {}", shape);
  if (bits != 4 && bits != 5 && bits != 6 && bits != 8)
    fail<ValueError>(kMatrixOp, "a code has 4, 5, 6 or 8 bits, not {}", bits);
  if (groupSize < 16 || groupSize > 1 << 30 || !std::has_single_bit(static_cast<std::uint64_t>(groupSize)))
    fail<ValueError>(kMatrixOp, "the group size is {}; it must be a power of two, from 16 to 2^30", groupSize);
  return {bits, std::countr_zero(static_cast<std::uint64_t>(groupSize)), shift, DType::Float32};
}

/// Some rows of a matrix, on the host, for as long as a copy of this lives.
template <class T>
class HostRows {
 public:
  HostRows(const Tensor& matrix, std::int64_t first, std::int64_t count)
      : values_(
            std::make_shared<const Access<const T>>(matrix.slice(0, {first, first + count}).to("cpu", kDTypeOf<T>))),
        length_(matrix.size(1)) {}

  [[nodiscard]] std::span<const T> operator[](std::int64_t row) const {
    return {values_->data() + row * length_, static_cast<std::size_t>(length_)};
  }

 private:
  std::shared_ptr<const Access<const T>> values_;
  std::int64_t length_;
};

/// A symmetric group's greatest magnitude gets the lowest code, which has no positive twin.
void quantizeGroup(std::span<const float> values, const QuantizedFormat& format, std::uint8_t* codes, float* terms) {
  const auto stored = [&](float x) { return format.scaleDType == DType::Float16 ? cast<float>(cast<Float16>(x)) : x; };
  const float last = 2 * format.middle() - 1;
  float low = values[0];
  float high = low;
  for (const float value : values) low = std::min(low, value), high = std::max(high, value);
  const bool isSymmetric = format.shift == GroupShift::None;
  const float offset = isSymmetric ? 0 : terms[1] = stored(low);
  const float scale = terms[0] =
      stored(isSymmetric ? (-low > high ? low : high) / -format.middle() : (high - offset) / last);
  const float inverse = std::isnormal(scale) ? 1 / scale : 0;
  const float start = (isSymmetric ? format.middle() : 0) + 0.5F;
  for (const float value : values)
    *codes++ = static_cast<std::uint8_t>(std::clamp((value - offset) * inverse + start, 0.0F, last));
}

kernels::QuantizedPanels quantizeRows(const Tensor& weight, const QuantizedMatrixOptions& options) {
  QuantizedFormat format = checkedFormat(weight.shape(), options.bits, options.groupSize,
                                         options.symmetric ? GroupShift::None : GroupShift::Offset);
  if (!contains(kernels::Domain::Floats, weight.dtype()))
    fail<DTypeError>(kMatrixOp, "the weight is {}, not floats; see fromCodes", weight.dtype());
  const double largest = weight.size() > 0 ? maximum(max(weight), -min(weight)).item<double>() : 0;
  if (!(largest < 0x1p126)) fail<ValueError>(kMatrixOp, "the weight has a value of magnitude {}", largest);
  // float16 must hold the largest scale with all its bits, and those a good way below it with most.
  if (largest / format.middle() > 0x1p-14 && largest < 0x1p15) format.scaleDType = DType::Float16;

  return packRows(weight.shape(), format, weight.device(), [&](std::int64_t first, std::int64_t count) {
    return [&, rows = HostRows<float>(weight, first, count)](std::int64_t index, const QuantizedRow& row) {
      const std::span values = rows[index];
      const auto size = static_cast<std::size_t>(options.groupSize);
      for (std::size_t k = 0; k < values.size(); k += size) {
        quantizeGroup(values.subspan(k, std::min(size, values.size() - k)), format, row.codes + k,
                      row.scales + k / size * format.terms());
      }
    };
  });
}

}  // namespace

QuantizedMatrix::QuantizedMatrix(const kernels::QuantizedPanels& panels)
    : panels_(std::make_shared<const kernels::QuantizedPanels>(panels)) {}

QuantizedMatrix::QuantizedMatrix(const Tensor& weight, const QuantizedMatrixOptions& options)
    : QuantizedMatrix(quantizeRows(weight, options)) {}

kernels::QuantizedPanels kernels::packCodes(const Shape& shape, int bits, std::int64_t groupSize,
                                            const std::function<Tensor(std::int64_t, std::int64_t)>& codesOfRows,
                                            const Tensor& scales, const std::optional<Tensor>& zeroPoints,
                                            Device device) {
  QuantizedFormat format = checkedFormat(shape, bits, groupSize, GroupShift::None);
  const Shape groups{shape[0], backend::ceilDiv(shape[1], groupSize)};
  for (const Tensor& given : {scales, zeroPoints.value_or(scales)}) {
    if (given.shape() != groups)
      fail<ShapeError>(kMatrixOp, "scales and zero points must be {}, not {}", groups, given.shape());
  }
  const auto fitsFloat16 = [](const Tensor& x) {
    return all(x.to(DType::Float16) == asDType(x, DType::Float32)).item<bool>();
  };
  const bool shifts = zeroPoints && any(asDType(*zeroPoints, DType::Float32) != format.middle()).item<bool>();
  if (shifts) format.shift = GroupShift::ZeroPoint;
  if (fitsFloat16(scales) && (!shifts || fitsFloat16(*zeroPoints))) format.scaleDType = DType::Float16;
  return packRows(shape, format, device, [&](std::int64_t first, std::int64_t count) {
    const std::array terms{HostRows<float>(scales, first, count),
                           HostRows<float>(zeroPoints.value_or(scales), first, count)};
    return [&, terms, rows = HostRows<std::uint8_t>(codesOfRows(first, count), 0, count)](std::int64_t index,
                                                                                          const QuantizedRow& row) {
      std::ranges::copy(rows[index], row.codes);
      for (int term = 0; term < format.terms(); ++term) {
        for (std::int64_t i = 0; i < groups[1]; ++i) row.scales[i * format.terms() + term] = terms[term][index][i];
      }
    };
  });
}

QuantizedMatrix QuantizedMatrix::fromCodes(const Tensor& codes, const Tensor& scales, int bits, std::int64_t groupSize,
                                           const std::optional<Tensor>& zeroPoints) {
  checkedFormat(codes.shape(), bits, groupSize, GroupShift::None);
  if (!isInteger(codes.dtype()) || !isFloat(scales.dtype()))
    fail<DTypeError>(kMatrixOp, "the codes are {} and the scales {}, not integers and floats", codes.dtype(),
                     scales.dtype());
  if (codes.size() > 0 && (min(codes).item<double>() < 0 || max(codes).item<double>() >= 1 << bits))
    fail<ValueError>(kMatrixOp, "codes of {} bits are from 0 to {}", bits, (1 << bits) - 1);
  const auto rows = [&](std::int64_t first, std::int64_t count) { return codes.slice(0, {first, first + count}); };
  return QuantizedMatrix(kernels::packCodes(codes.shape(), bits, groupSize, rows, scales, zeroPoints, codes.device()));
}

Shape QuantizedMatrix::shape() const { return {panels_->outputs, panels_->inputs}; }
Device QuantizedMatrix::device() const { return panels_->codes.device(); }
int QuantizedMatrix::bits() const { return panels_->format.bits; }
std::int64_t QuantizedMatrix::groupSize() const { return std::int64_t{1} << panels_->format.groupLog2; }

std::int64_t QuantizedMatrix::bytes() const {
  const auto bytesIn = [](const Tensor& x) { return x.size() * itemSize(x.dtype()); };
  return bytesIn(panels_->codes) + bytesIn(panels_->scales) + (panels_->factors ? bytesIn(*panels_->factors) : 0);
}

QuantizedMatrix QuantizedMatrix::to(Device device) const {
  detail::refuseWhileRecording(kMatrixOp, "kernels count on its never being written");
  kernels::QuantizedPanels moved = *panels_;
  moved.codes = moved.codes.to(device);
  moved.scales = moved.scales.to(device);
  if (moved.factors) moved.factors = moved.factors->to(device);
  return QuantizedMatrix(moved);
}

QuantizedMatrix QuantizedMatrix::withInt8Activations() const {
  kernels::QuantizedPanels same = *panels_;
  same.quantizesActivations = true;
  return QuantizedMatrix(same);
}

}  // namespace tenon
