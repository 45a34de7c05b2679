#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <tuple>

#include <tenon/backend/dispatch.hpp>
#include <tenon/cast.hpp>
#include <tenon/kernels/epilogue.hpp>
#include <tenon/kernels/optional_data.hpp>

// The one form of a QuantizedMatrix, which is the same on every device. A *panel* is 32 outputs and a *block* 32 of
// their inputs. Outputs lie side by side, so a CPU's vector and a GPU's warp both read them in the order of memory.
namespace tenon::kernels {

inline constexpr std::int64_t kPanelOutputs = 32;
inline constexpr std::int64_t kBlockInputs = 32;
inline constexpr std::int64_t kFactorInputs = 256;  ///< Those that share the scale of their scales.

/// A *quad* is the codes of four neighbouring inputs, one in each byte of a word. Each output has as many words in a
/// block as a code has bits. With 8 they are the quads. Otherwise four words hold the low nibbles of two quads each,
/// and the rest hold the higher bits of all eight in turn. `word(i)` gives the words, or vectors of them.
template <class Words>
TENON_HOST_DEVICE constexpr auto quadOf(int bits, int quad, const Words& word) {
  if (bits == 8) return word(quad);
  auto low = word(quad / 2) >> quad % 2 * 4 & 0x0F0F0F0FU;
  if (bits == 4) return low;
  return low | (bits == 5 ? word(4) >> quad & 0x01010101U : word(4 + quad / 4) >> quad % 4 * 2 & 0x03030303U) << 4;
}

/// What a group has beside its scale.
enum class GroupShift : std::uint8_t {
  None,       ///< `scale * (code - 2^(bits - 1))`
  ZeroPoint,  ///< `scale * (code - shift)`
  Offset,     ///< `scale * code + shift`
};

struct QuantizedFormat {
  int bits;
  int groupLog2;  ///< From 4 to 30.
  GroupShift shift;
  DType scaleDType;  ///< Float32 or Float16; or Int8, which a float16 factor multiplies.

  [[nodiscard]] TENON_HOST_DEVICE int terms() const { return shift == GroupShift::None ? 1 : 2; }
  [[nodiscard]] TENON_HOST_DEVICE float middle() const { return static_cast<float>(1 << (bits - 1)); }

  /// The one definition of a code's value.
  [[nodiscard]] TENON_HOST_DEVICE float valueOf(std::uint32_t code, float scale, float by) const {
    const auto steps = static_cast<float>(code);
    return shift == GroupShift::Offset ? scale * steps + by : scale * (steps - (terms() == 1 ? middle() : by));
  }

  bool operator==(const QuantizedFormat&) const = default;
};

/// The tensors are row-major. What lies past the last output or input is 0, and counts for nothing.
struct QuantizedPanels {
  Tensor codes;                   ///< uint8 [panels, blocks, bits, 32, 4]
  Tensor scales;                  ///< [panels, groups, terms, 32], where the terms are the scale and the shift.
  std::optional<Tensor> factors;  ///< float16 [panels, inputs / 256, terms, 32]
  std::int64_t outputs;
  std::int64_t inputs;
  QuantizedFormat format;
  bool quantizesActivations = false;

  [[nodiscard]] auto tensors() const { return std::tie(codes, scales, factors); }
};

/// The same in a kernel, on the host or on a GPU.
struct QuantizedView {
  QuantizedView() = default;
  explicit QuantizedView(const QuantizedPanels& panels)
      : codes(backend::data<std::uint32_t>(panels.codes)),
        scales(backend::data(panels.scales)),
        factors(dataOrNull<Float16>(panels.factors)),
        blocks(panels.codes.size(1)),
        groups(panels.scales.size(1)),
        format(panels.format) {}

  [[nodiscard]] TENON_HOST_DEVICE const std::uint32_t* block(std::int64_t panel, std::int64_t index) const {
    return codes + (panel * blocks + index) * format.bits * kPanelOutputs;
  }

  /// Where a panel's scales for an input start, and its factors. The shifts follow them.
  [[nodiscard]] TENON_HOST_DEVICE std::int64_t scalesAt(std::int64_t panel, std::int64_t input) const {
    return (panel * groups + (input >> format.groupLog2)) * format.terms() * kPanelOutputs;
  }
  [[nodiscard]] TENON_HOST_DEVICE std::int64_t factorsAt(std::int64_t panel, std::int64_t input) const {
    return (panel * blocks * kBlockInputs + input) / kFactorInputs * format.terms() * kPanelOutputs;
  }

  /// Writes the values of `count` inputs of one group, from `first` on. Both are multiples of 4.
  TENON_HOST_DEVICE void read(float* values, std::int64_t output, std::int64_t first, int count) const {
    const std::int64_t panel = output / kPanelOutputs;
    const std::int64_t lane = output % kPanelOutputs;
    const auto term = [&](std::int64_t offset) {
      const std::int64_t at = scalesAt(panel, first) + offset;
      if (format.scaleDType == DType::Float32) return static_cast<const float*>(scales)[at];
      if (format.scaleDType == DType::Float16) return cast<float>(static_cast<const Float16*>(scales)[at]);
      return cast<float>(static_cast<const std::int8_t*>(scales)[at]) *
             cast<float>(factors[factorsAt(panel, first) + offset]);
    };
    const float scale = term(lane);
    const float shift = format.terms() > 1 ? term(kPanelOutputs + lane) : 0;
    const std::uint32_t* const words = block(panel, first / kBlockInputs) + lane;
    for (int i = 0; i < count; i += 4) {
      const std::uint32_t quad = quadOf(format.bits, static_cast<int>((first + i) % kBlockInputs / 4),
                                        [words](int word) { return words[word * kPanelOutputs]; });
      for (int k = 0; k < 4; ++k) values[i + k] = format.valueOf(quad >> 8 * k & 0xFF, scale, shift);
    }
  }

  const std::uint32_t* codes;
  const void* scales;
  const Float16* factors;
  std::int64_t blocks;
  std::int64_t groups;
  QuantizedFormat format;
};

/// Optional. `out` is row-major [rows, inputs], and not empty. It gets the rows that a contiguous int64 vector names,
/// which are checked as Gather's indices are, or else all of them.
struct DequantizeRows {
  static constexpr std::string_view name = "dequantizeRows";
  using Signature = bool(backend::Context&, Tensor& out, const QuantizedPanels& matrix,
                         const std::optional<Tensor>& indices);
};

/// Optional. `out` is [rows, outputs] and `x` [rows, inputs]. They are row-major, of one dtype, and not empty.
struct QuantizedLinear {
  static constexpr std::string_view name = "quantizedLinear";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const QuantizedPanels& weight,
                         const Epilogue& epilogue);
};

/// With `quantizesActivations`, an input `x` stands for `round(x * (127 / m)) * (m / 127)` in float32, where `m` is the
/// greatest magnitude in its block, or this if that is less.
inline constexpr float kMinBlockMagnitude = 0x1p-100F;

/// One output in the plain form, for a reader to fill. Each value must fit the dtype that it is stored in.
struct QuantizedRow {
  std::uint8_t* codes;  ///< [inputs]
  float* scales;        ///< [groups, terms]
  float* factors;       ///< [inputs / 256, terms]
};

/// It is called on several threads, with an index that counts from the first of its rows.
using RowReader = std::function<void(std::int64_t index, const QuantizedRow& row)>;

/// Builds a matrix of [outputs, inputs] from the rows that `open(first, count)` gives, a few megabytes at a time. With
/// factors, the inputs are a multiple of 256.
[[nodiscard]] TENON_API QuantizedPanels packRows(const Shape& shape, const QuantizedFormat& format, Device device,
                                                 const std::function<RowReader(std::int64_t, std::int64_t)>& open);

/// `QuantizedMatrix::fromCodes`, for codes that are in range and come a few rows at a time.
[[nodiscard]] TENON_API QuantizedPanels packCodes(const Shape& shape, int bits, std::int64_t groupSize,
                                                  const std::function<Tensor(std::int64_t, std::int64_t)>& codesOfRows,
                                                  const Tensor& scales, const std::optional<Tensor>& zeroPoints,
                                                  Device device);

}  // namespace tenon::kernels
