#include "primitives/epilogue.hpp"

#include <cmath>

#include <tenon/kernels/activation_ops.hpp>
#include <tenon/kernels/optional_data.hpp>

namespace tenon::cpu {
namespace {

const RowFunction& floatFunction(std::string_view name) { return rowFunctions().at({name, DType::Float32}); }

Plane planeOf(const std::optional<Tensor>& term, std::int64_t rowStride, std::int64_t stride) {
  return {kernels::dataOrNull(term), term ? term->dtype() : DType::Float32, rowStride, stride};
}

}  // namespace

SplitActivation::SplitActivation(Activation activation)
    : clamp(activation == Activation::Relu    ? Clamp::Relu
            : activation == Activation::Relu6 ? Clamp::Relu6
                                              : Clamp::None),
      rest(activation == Activation::None || clamp != Clamp::None
               ? nullptr
               : &floatFunction(kernels::kActivationOps.at(static_cast<std::size_t>(activation)))) {}

ResultWriter::ResultWriter(const Tensor& out, std::int64_t rowStride, std::int64_t stride,
                           const kernels::Epilogue& epilogue)
    : out_(planeOf(out, rowStride, stride)),
      bias_(planeOf(epilogue.bias, 0, 1)),
      residual_(planeOf(epilogue.residual, rowStride, stride)),
      activation_(epilogue.activation) {}

void ResultWriter::write(float* sums, std::int64_t sumStride, Tile tile, std::int64_t offset,
                         std::int64_t feature) const {
  const bool hasEpilogue = bias_.data != nullptr || residual_.data != nullptr || activation_.rest != nullptr ||
                           activation_.clamp != Clamp::None;
  // A result that is transposed takes whole cache lines at a time.
  const std::int64_t width = std::min(tile.columns, out_.stride == 1 ? kTransposedTileSize : 64);
  const std::int64_t height = out_.stride == 1 && sumStride != width ? 1 : kTransposedTileSize / width;
  TileBuffer<kTransposedTileSize / 2> buffer;
  for (std::int64_t top = 0; top < tile.rows; top += height) {
    for (std::int64_t left = 0; left < tile.columns; left += width) {
      const Tile part{std::min(height, tile.rows - top), std::min(width, tile.columns - left)};
      const Plane from{reinterpret_cast<std::byte*>(sums + top * sumStride + left), DType::Float32, sumStride};
      auto* const values = const_cast<std::byte*>(readTile(from, part, DType::Float32, buffer.data()));
      const std::int64_t at = offset + top * out_.rowStride + left * out_.stride;
      if (hasEpilogue) applyEpilogue(reinterpret_cast<float*>(values), part, at, feature + left);
      const bool transposes = out_.stride != 1 && out_.rowStride == 1;
      if (!transposes) {
        writeTile(out_.at(at), part, DType::Float32, values, false);
        continue;
      }
      TileBuffer<kTransposedTileSize / 2> turned;
      const Tile across{part.columns, part.rows};
      copyTile({turned.data(), DType::Float32, across.columns}, {values, DType::Float32, 1, part.columns}, across);
      writeTile({out_.at(at).data, out_.dtype, out_.stride}, across, DType::Float32, turned.data(), false);
    }
  }
}

void ResultWriter::applyEpilogue(float* sums, Tile tile, std::int64_t offset, std::int64_t feature) const {
  static const RowFunction& kAdd = floatFunction(kernels::Add::name);
  auto* const values = reinterpret_cast<std::byte*>(sums);
  TileBuffer<kTransposedTileSize / 2> buffer;
  const auto add = [&](std::byte* to, const std::byte* term, std::int64_t count) {
    const std::array<const std::byte*, 2> operands{to, term};
    kAdd.apply(to, operands.data(), count);
  };
  if (bias_.data != nullptr) {
    const std::byte* const row = readTile(bias_.at(feature), {1, tile.columns}, DType::Float32, buffer.data());
    for (std::int64_t r = 0; r < tile.rows; ++r) add(values + r * tile.columns * 4, row, tile.columns);
  }
  if (residual_.data != nullptr)
    add(values, readTile(residual_.at(offset), tile, DType::Float32, buffer.data()), tile.size());
  if (activation_.rest != nullptr && out_.dtype != DType::Float32) {  // An activation works on the narrowed sum.
    converters().cast(buffer.data(), out_.dtype, values, DType::Float32, tile.size());
    converters().cast(values, DType::Float32, buffer.data(), out_.dtype, tile.size());
  }
  activation_.applyRest(sums, tile.size());
  const float most = activation_.clamp == Clamp::Relu6 ? 6 : INFINITY;
  for (std::int64_t i = 0, end = activation_.clamp != Clamp::None ? tile.size() : 0; i < end; ++i)
    sums[i] = sums[i] < 0 ? 0 : sums[i] > most ? most : sums[i];
}

}  // namespace tenon::cpu
