// A fused program runs a tile at a time, by the eager kernels' own row functions, with its intermediates in a few
// buffers that stay in the first-level cache.

#include <tenon/exact.hpp>
#include <tenon/kernels/elementwise/slot.hpp>
#include <tenon/kernels/fused.hpp>

#include "backend.hpp"
#include "primitives/map.hpp"
#include "primitives/tile_walk.hpp"

namespace tenon::cpu {
namespace {

using kernels::FusedProgram;
using Kind = FusedProgram::Kind;

/// They are on the stack.
constexpr std::size_t kMaxBuffers = 20;
constexpr std::size_t kMaxValues = 512;

class TiledKernel final : public kernels::FusedKernel {
 public:
  explicit TiledKernel(const FusedProgram& program)
      : values_(program.values),
        stores_(program.stores),
        tiling_(program.loop, kTileSize),
        homes_(values_.size()),
        rows_(values_.size()),
        lastStore_(std::ranges::find(stores_, values_.size() - 1) - stores_.begin()) {
    std::int64_t storedBytes = 0;
    for (const std::size_t value : stores_) storedBytes += program.loop.size() * itemSize(values_[value].dtype);
    isLarge_ = outgrowsCache(storedBytes);
    assignBuffers();
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const FusedProgram::Value& value = values_[i];
      if (value.kind == Kind::Apply) {
        const std::pair key(value.op, values_[value.operands[0]].dtype);
        rows_[i] = (isExact() && exactRowFunctions().contains(key) ? exactRowFunctions() : rowFunctions()).at(key);
      }
      if (value.kind != Kind::Constant) continue;
      homes_[i] = constants_.size();
      std::byte* const repeated = constants_.emplace_back().data();
      visit(value.dtype,
            [&]<class T>(T) { std::fill_n(reinterpret_cast<T*>(repeated), kTileSize, value.scalar.to<T>()); });
    }
  }

  [[nodiscard]] bool fits() const { return bufferCount_ <= kMaxBuffers && values_.size() <= kMaxValues; }

  void run(Context& /*context*/, std::span<std::byte* const> tensors) const override {
    // The lines of a result that is also loaded are in the cache already.
    const bool bypassesCache =
        isLarge_ && std::ranges::find_first_of(tensors.first(stores_.size()), tensors.subspan(stores_.size())) ==
                        tensors.begin() + std::ssize(stores_);
    tiling_.share([&](std::int64_t begin, std::int64_t end) {
      std::array<TileBuffer<>, kMaxBuffers> buffers;
      std::array<TileReader, kMaxBuffers> readers;
      std::array<const std::byte*, kMaxValues> found;
      tiling_.forEach(begin, end, [&](const auto& at, Tile tile) {
        const auto plane = [&](std::size_t k, DType dtype) { return tiling_.plane(k, tensors[k], dtype).at(at[k]); };
        // The last value goes straight to its tensor, since nothing is loaded after it.
        const std::size_t last = values_.size() - 1;
        const bool isDirect =
            !bypassesCache && lastStore_ < stores_.size() && plane(lastStore_, values_[last].dtype).isDense(tile);
        for (std::size_t i = 0; i < values_.size(); ++i) {
          const FusedProgram::Value& value = values_[i];
          if (value.kind == Kind::Constant) {
            found[i] = constants_[homes_[i]].data();
            continue;
          }
          std::byte* const home = buffers[homes_[i]].data();
          if (value.kind != Kind::Load) {
            found[i] =
                compute(i, found, i == last && isDirect ? plane(lastStore_, value.dtype).data : home, tile.size());
          } else if (repeatsOverRows(value)) {
            found[i] = readers[homes_[i]].read(plane(value.tensor, value.dtype), tile, value.dtype, home);
          } else {
            found[i] = readTile(plane(value.tensor, value.dtype), tile, value.dtype, home);
          }
        }
        for (std::size_t k = 0; k < stores_.size(); ++k) {
          const DType dtype = values_[stores_[k]].dtype;
          if (k != lastStore_ || !isDirect) writeTile(plane(k, dtype), tile, dtype, found[stores_[k]], bypassesCache);
        }
      });
      if (bypassesCache) converters().finishStreaming();
    });
  }

 private:
  /// Whether it loads the same into each row of a tile, as for a bias.
  [[nodiscard]] bool repeatsOverRows(const FusedProgram::Value& value) const {
    if (value.kind != Kind::Load) return false;
    const Plane plane = tiling_.plane(value.tensor, nullptr, value.dtype);
    return plane.rowStride == 0 && !plane.isDense(tiling_.largest());
  }

  /// A value's buffer is free again after its last use, unless the next tile may find the same there.
  void assignBuffers() {
    std::vector<std::size_t> lastUse(values_.size());
    for (std::size_t i = 0; i < values_.size(); ++i) {
      lastUse[i] = i;
      for (const std::size_t operand : values_[i].operands) lastUse[operand] = i;
    }
    for (const std::size_t value : stores_) lastUse[value] = values_.size();
    std::vector<std::size_t> busyUntil;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (values_[i].kind == Kind::Constant) continue;
      if (repeatsOverRows(values_[i])) {
        homes_[i] = busyUntil.size();
        busyUntil.push_back(values_.size());
        continue;
      }
      homes_[i] = std::ranges::find_if(busyUntil, [&](std::size_t end) { return end < i; }) - busyUntil.begin();
      if (homes_[i] == busyUntil.size()) busyUntil.emplace_back();
      busyUntil[homes_[i]] = lastUse[i];
    }
    bufferCount_ = busyUntil.size();
  }

  const std::byte* compute(std::size_t index, std::span<const std::byte* const> found, std::byte* out,
                           std::int64_t count) const {
    const FusedProgram::Value& value = values_[index];
    std::array<const std::byte*, kernels::kMaxArity> operands;
    std::ranges::transform(value.operands, operands.begin(), [&](std::size_t operand) { return found[operand]; });
    if (value.kind == Kind::Apply) {
      rows_[index].apply(out, operands.data(), count);
    } else {
      const DType from = values_[value.operands[0]].dtype;
      const bool staysBool = from == DType::Bool && value.dtype == DType::Bool;  // Any byte becomes 0 or 1.
      converters().cast(out, value.dtype, operands[0], staysBool ? DType::UInt8 : from, count);
    }
    return out;
  }

  std::vector<FusedProgram::Value> values_;
  std::vector<std::size_t> stores_;
  Tiling<FusedProgram::kMaxTensors> tiling_;
  std::vector<std::size_t> homes_;  // Each value's buffer, or its place among the constants.
  std::vector<RowFunction> rows_;
  std::size_t lastStore_;  // The tensor that gets the last value, if any does.
  std::vector<TileBuffer<>> constants_;
  std::size_t bufferCount_ = 0;
  bool isLarge_;
};

std::shared_ptr<const kernels::FusedKernel> fuse(Device /*device*/, const FusedProgram& program) {
  auto fused = std::make_shared<const TiledKernel>(program);
  return fused->fits() ? fused : nullptr;
}

const Registrar<kernels::Fuse> fusedRegistrar(kName, fuse);

}  // namespace
}  // namespace tenon::cpu
