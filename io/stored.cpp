#include "io/stored.hpp"

#include <algorithm>
#include <array>

#include <tenon/access.hpp>

#include "core/recorder.hpp"
#include "io/gguf_blocks.hpp"

namespace tenon::io {
namespace {

constexpr std::int64_t kPieceBytes = std::int64_t{32} << 20;
constexpr std::int64_t kMinPinnedBytes = std::int64_t{1} << 20;

/// Fills `piece`, which is on the host, with the stored values from `first` on.
void read(const Stored& stored, const Tensor& piece, std::int64_t first) {
  const std::int64_t item = itemSize(stored.info.dtype);
  const Access<void> memory(piece);
  auto* const bytes = static_cast<std::byte*>(memory.data());
  stored.file.read(bytes, stored.offset + first * item, piece.size() * item);
  for (std::int64_t i = 0; stored.bigEndian && i < piece.size(); ++i)
    std::reverse(bytes + i * item, bytes + (i + 1) * item);
}

void dequantizeInto(const Tensor& result, const Stored& stored, const LoadOptions& options) {
  const Tensor rows = result.view({-1, result.size(-1)});
  const std::int64_t step = backend::ceilDiv(kPieceBytes / 4, rows.size(1));
  for (std::int64_t first = 0; first < rows.size(0); first += step) {
    Tensor piece = rows.slice(0, {first, first + step});
    piece.copyCast(QuantizedMatrix(loadBlocks(stored, first, piece.size(0), options)).dequantize());
  }
}

}  // namespace

Tensor Stored::load(const LoadOptions& options) const {
  detail::refuseWhileRecording("load", "it reads a file");
  const DType dtype = info.dtype;
  Tensor result(info.shape, options.dtype.value_or(dtype), options.device);
  if (blocks != nullptr && result.size() > 0) return dequantizeInto(result, *this, options), result;
  Axes order;
  for (int axis = 0; axis < result.rank(); ++axis) order.insert(columnMajor ? 0 : axis, axis);
  Tensor target = result.permute(order);

  const std::int64_t step = kPieceBytes / itemSize(dtype);
  const auto inPieces = [&](const auto& fill) {
    for (std::int64_t first = 0; first < target.size(); first += step) {
      const std::int64_t count = std::min(step, target.size() - first);
      fill(first, count);
      if (options.progress) options.progress(count * itemSize(dtype));
    }
  };
  const auto part = [&](std::int64_t first, std::int64_t count) {
    return target.view({-1}).slice(0, {first, first + count});
  };

  const bool isHost = options.device.isHost();
  if (target.isContiguous() && isHost && result.dtype() == dtype && dtype != DType::Bool) {
    inPieces([&](std::int64_t first, std::int64_t count) { read(*this, part(first, count), first); });
  } else if (target.isContiguous() && !isHost && target.size() * itemSize(dtype) >= kMinPinnedBytes) {
    // One piece crosses the bus while the next is read.
    std::array buffers{Tensor::pinned({step}, dtype, options.device), Tensor::pinned({step}, dtype, options.device)};
    inPieces([&](std::int64_t first, std::int64_t count) {
      const Tensor piece = buffers[first / step % 2].slice(0, {.stop = count});
      read(*this, piece, first);
      part(first, count).copyCast(piece);
    });
  } else {
    const Tensor buffer({std::min(step, target.size())}, dtype, "cpu");
    inPieces([&](std::int64_t first, std::int64_t count) {
      read(*this, buffer.slice(0, {.stop = count}), first);
      target.copyCast(Access<const void>(buffer).data(), dtype, count, first);
    });
  }
  return result;
}

}  // namespace tenon::io
