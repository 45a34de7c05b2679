#include "kernels/requantize.hpp"

#include "backend.hpp"
#include "primitives/integer_tile.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/requantize.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/clamp-inl.hpp"
#include "primitives/dot-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Floats = VectorOf<float>;
constexpr auto kFloats = kTagOf<float>;
constexpr hn::Rebind<std::uint8_t, decltype(kTagOf<std::int32_t>)> kCodes;

/// `CodeRange::codeOf`.
class CodeWriter {
 public:
  explicit CodeWriter(const kernels::CodeRange& range)
      : low_(filled<Floats>(range.low - range.zeroPoint)),
        high_(filled<Floats>(range.high - range.zeroPoint)),
        zeroPoint_(hn::Set(kWords, range.zeroPoint)) {}

  template <class Lanes>
  HWY_INLINE void write(Words sums, Floats scales, std::uint8_t* to, Lanes lanes) const {
    // Beside this number, a float's last place is 1, and its low bits are those of the rounded value.
    const Floats rounded = hn::Clamp(hn::ConvertTo(kFloats, sums) * scales, low_, high_) + filled<Floats>(0x1.8p23);
    const auto codes =
        hn::TruncateTo(kCodes, hn::BitCast(kTagOf<std::uint32_t>, hn::BitCast(kWords, rounded) + zeroPoint_));
    if constexpr (std::is_same_v<Lanes, AllLanes>) {
      hn::StoreU(codes, kCodes, to);
    } else {
      hn::StoreN(codes, kCodes, to, lanes.count);
    }
  }

 private:
  Floats low_;
  Floats high_;
  Words zeroPoint_;
};

[[maybe_unused]] HWY_FLATTEN void requantizeTile(const Requantizer& job, std::int32_t* sums, const std::int32_t* totals,
                                                 std::int64_t top, std::int64_t feature, Tile tile) {
  const std::int64_t stride = job.out.rowStride;
  const std::int64_t corner = top * stride + feature;
  const bool activatesLater = job.activation.rest != nullptr;
  forEachVector<std::int32_t>(0, tile.columns, [&](std::int64_t left, auto lanes) HWY_ATTR {
    const auto load = [&]<class T>(const T* values) HWY_ATTR {
      return values != nullptr ? lanes.load(values + feature + left) : hn::Zero(kTagOf<T>);
    };
    const Words shifts = load(job.weightZeroPoints);
    const Words start =
        load(job.bias) - hn::Set(kWords, job.zeroPoint) * (load(job.weightSums) - hn::Set(kWords, job.depth) * shifts);
    const Floats scales = hn::Set(kFloats, job.inputScale) * load(job.scales);
    const auto forEachRow = [&](const auto& f) HWY_ATTR {
      for (std::int64_t row = 0; row < tile.rows; ++row) {
        const Words sum = hn::Load(kWords, sums + row * kIntegerPanel + left) + start;
        f(totals != nullptr ? sum - shifts * hn::Set(kWords, totals[row]) : sum, row);
      }
    };
    std::byte* const out = job.out.at(corner + left).data;
    if (job.out.dtype == DType::Int32) {
      forEachRow([&](Words sum, std::int64_t row)
                     HWY_ATTR { lanes.store(sum, reinterpret_cast<std::int32_t*>(out) + row * stride); });
    } else if (job.out.dtype == DType::Float32) {
      const Floats bias = load(job.floatBias);
      const float* const residual = job.residual != nullptr ? job.residual + corner + left : nullptr;
      const Clamp clamp = job.activation.clamp;
      auto* const to = activatesLater ? reinterpret_cast<float*>(sums) + left : reinterpret_cast<float*>(out);
      const std::int64_t pitch = activatesLater ? kIntegerPanel : stride;
      forEachRow([&](Words sum, std::int64_t row) HWY_ATTR {
        const Floats value = hn::MulAdd(hn::ConvertTo(kFloats, sum), scales, bias);
        lanes.store(clamped(residual != nullptr ? value + lanes.load(residual + row * stride) : value, clamp),
                    to + row * pitch);
      });
    } else {
      const CodeWriter writer(job.range);
      forEachRow([&](Words sum, std::int64_t row) HWY_ATTR {
        writer.write(sum, scales, reinterpret_cast<std::uint8_t*>(out) + row * stride, lanes);
      });
    }
  });
  if (!activatesLater) return;
  job.activation.applyRest(reinterpret_cast<float*>(sums), kIntegerPanel, tile);
  copyTile(job.out.at(corner), {reinterpret_cast<std::byte*>(sums), DType::Float32, kIntegerPanel}, tile);
}

template <class T>
HWY_FLATTEN void addRun(std::uint8_t* out, const T* a, const T* b, std::int64_t count, const kernels::CodeSum sum) {
  const CodeWriter writer(sum.range);
  forEachVector<std::int32_t>(0, count, [&](std::int64_t i, auto lanes) HWY_ATTR {
    const Words total = lanes.template loadAs<std::int32_t>(a + i) * hn::Set(kWords, sum.aFactor) +
                        lanes.template loadAs<std::int32_t>(b + i) * hn::Set(kWords, sum.bFactor) +
                        hn::Set(kWords, sum.offset);
    writer.write(total, hn::Set(kFloats, sum.scale), out + i, lanes);
  });
}

template <class T>
bool addCodes(Context& /*context*/, Tensor& out, const Tensor& a, const Tensor& b, const kernels::CodeSum& sum) {
  if (backend::isDryRun()) return true;
  backend::parallelFor(out.size(), kGrain, [&](std::int64_t begin, std::int64_t end) {
    addRun(backend::data<std::uint8_t>(out) + begin, backend::data<T>(a) + begin, backend::data<T>(b) + begin,
           end - begin, sum);
  });
  return true;
}

[[maybe_unused]] void registerAddCodes() {
  registry::registerOne<kernels::AddCodes>(kName, DType::Int8, addCodes<std::int8_t>);
  registry::registerOne<kernels::AddCodes>(kName, DType::UInt8, addCodes<std::uint8_t>);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(requantizeTile);
HWY_EXPORT(registerAddCodes);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(registerAddCodes)(); });

void Requantizer::write(std::int32_t* sums, const std::int32_t* totals, std::int64_t top, std::int64_t feature,
                        Tile tile) const {
  HWY_DYNAMIC_DISPATCH(requantizeTile)(*this, sums, totals, top, feature, tile);
}

}  // namespace tenon::cpu
#endif
