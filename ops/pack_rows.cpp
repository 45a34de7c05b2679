#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include <tenon/access.hpp>
#include <tenon/backend/parallel.hpp>
#include <tenon/kernels/quantized.hpp>

#include "core/recorder.hpp"

namespace tenon::kernels {
namespace {

using backend::ceilDiv;

QuantizedPanels emptyPanels(std::int64_t outputs, std::int64_t inputs, const QuantizedFormat& format, Device device) {
  const std::int64_t panels = ceilDiv(outputs, kPanelOutputs);
  const std::int64_t blocks = ceilDiv(inputs, kBlockInputs);
  const auto terms = [&](std::int64_t each, DType dtype) {
    return Tensor({panels, ceilDiv(blocks * kBlockInputs, each), format.terms(), kPanelOutputs}, dtype, device);
  };
  return {Tensor({panels, blocks, format.bits, kPanelOutputs, 4}, DType::UInt8, device),
          terms(std::int64_t{1} << format.groupLog2, format.scaleDType),
          format.scaleDType == DType::Int8 ? std::optional(terms(kFactorInputs, DType::Float16)) : std::nullopt,
          outputs,
          inputs,
          format};
}

/// The reverse of `quadOf`, for one output's blocks.
template <int Bits>
void packBlocks(std::uint32_t* to, const std::uint8_t* codes, std::int64_t blocks) {
  for (; blocks > 0; --blocks, codes += kBlockInputs) {
    std::array<std::uint32_t, 8> quads;
    std::memcpy(quads.data(), codes, sizeof(quads));
    std::array<std::uint32_t, Bits> words{};
    for (int i = 0; i < 8; ++i) {
      if constexpr (Bits == 8) {
        words[i] = quads[i];
      } else {
        words[i / 2] |= (quads[i] & 0x0F0F0F0F) << i % 2 * 4;
        if constexpr (Bits == 5) words[4] |= (quads[i] >> 4 & 0x01010101) << i;
        if constexpr (Bits == 6) words[4 + i / 4] |= (quads[i] >> 4 & 0x03030303) << i % 4 * 2;
      }
    }
    for (const std::uint32_t word : words) *std::exchange(to, to + kPanelOutputs) = word;
  }
}

/// Some panels on the host, whose scales and factors are still float32.
class StagedPanels {
 public:
  StagedPanels(const QuantizedPanels& whole, std::int64_t count)
      : whole_(whole),
        codes_(like(whole.codes, count, DType::UInt8)),
        scales_(like(whole.scales, count, DType::Float32)),
        factors_(whole.factors ? like(*whole.factors, count, DType::Float32)
                               : Tensor({count, 0}, DType::Float32, "cpu")) {}

  void fill(const RowReader& read, std::int64_t rows) const {
    const Access<std::uint8_t> codes(codes_);
    const Access<float> scales(scales_);
    const Access<float> factors(factors_);
    const int bits = whole_.format.bits;
    const auto pack = bits == 4 ? packBlocks<4> : bits == 5 ? packBlocks<5> : bits == 6 ? packBlocks<6> : packBlocks<8>;
    const std::int64_t blocks = codes_.size(1);
    backend::parallelFor(ceilDiv(rows, kPanelOutputs), 1, [&](std::int64_t begin, std::int64_t end) {
      std::vector<std::uint8_t> rowCodes(blocks * kBlockInputs);
      std::vector<float> rowScales(scales_.size() / scales_.size(0) / kPanelOutputs);
      std::vector<float> rowFactors(factors_.size() / factors_.size(0) / kPanelOutputs);
      for (std::int64_t row = begin * kPanelOutputs; row < end * kPanelOutputs; ++row) {
        if (row < rows) {
          read(row, {rowCodes.data(), rowScales.data(), rowFactors.data()});
        } else {
          std::ranges::fill(rowCodes, 0), std::ranges::fill(rowScales, 0), std::ranges::fill(rowFactors, 0);
        }
        const auto startOf = [&](std::int64_t each) {
          return (row - row % kPanelOutputs) * each + row % kPanelOutputs;
        };
        const auto spread = [&](float* to, const std::vector<float>& values) {
          for (std::int64_t at = startOf(std::ssize(values)); const float value : values)
            to[std::exchange(at, at + kPanelOutputs)] = value;
        };
        pack(reinterpret_cast<std::uint32_t*>(codes.data()) + startOf(blocks * bits), rowCodes.data(), blocks);
        spread(scales.data(), rowScales);
        spread(factors.data(), rowFactors);
      }
    });
  }

  void copyOut(std::int64_t first) const {
    const auto copy = [&](const Tensor& to, const Tensor& from) {
      to.slice(0, {first, first + from.size(0)}).copyCast(from.slice(0, {.stop = to.size(0) - first}));
    };
    copy(whole_.codes, codes_);
    copy(whole_.scales, scales_);
    if (whole_.factors) copy(*whole_.factors, factors_);
  }

 private:
  static Tensor like(const Tensor& all, std::int64_t count, DType dtype) {
    Shape shape = all.shape();
    shape[0] = count;
    return Tensor(shape, dtype, "cpu");
  }

  const QuantizedPanels& whole_;
  Tensor codes_;
  Tensor scales_;
  Tensor factors_;
};

}  // namespace

QuantizedPanels packRows(const Shape& shape, const QuantizedFormat& format, Device device,
                         const std::function<RowReader(std::int64_t, std::int64_t)>& open) {
  constexpr std::int64_t kStagedValues = std::int64_t{1} << 22;
  detail::refuseWhileRecording("QuantizedMatrix");
  QuantizedPanels whole = emptyPanels(shape[0], shape[1], format, device);
  if (whole.codes.size() == 0) return whole;
  const std::int64_t count = std::clamp<std::int64_t>(kStagedValues / kPanelOutputs / shape[1], 1, whole.codes.size(0));
  const StagedPanels staged(whole, count);
  for (std::int64_t first = 0; first < shape[0]; first += count * kPanelOutputs) {
    const std::int64_t rows = std::min(count * kPanelOutputs, shape[0] - first);
    staged.fill(open(first, rows), rows);
    staged.copyOut(first / kPanelOutputs);
  }
  return whole;
}

}  // namespace tenon::kernels
