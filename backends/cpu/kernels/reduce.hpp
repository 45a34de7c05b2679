#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <type_traits>

#include <tenon/backend/dispatch.hpp>
#include <tenon/kernels/optional_data.hpp>
#include <tenon/kernels/reduce.hpp>

#include "primitives/tiles.hpp"

namespace tenon::cpu {

template <class T>
[[gnu::visibility("hidden")]] inline constexpr std::array<T, kTileSize> kZeroTile{};

/// A state that many others are combined into. Floats are folded in short runs, and the runs in double.
template <class Op, class T>
using Total = std::conditional_t<std::is_same_v<kernels::StateOf<Op, T>, float>, double, kernels::StateOf<Op, T>>;

/// Rows of values to be folded, with a center for each result.
template <class T>
struct Matrix {
  const T* values;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t rowStride;
  const T* centers;
  std::int64_t first = 0;  ///< Where it starts along the reduced axis.
};

/// A reduction's inner loops.
template <class State, class T>
struct FoldLoops {
  /// Sets a state for each row.
  void (*rows)(State* states, Matrix<T> x);
  /// Sets a state for each column or, if it `continues`, folds the column into the state.
  void (*columns)(State* states, Matrix<T> x, bool continues);
  /// Shorter rows are quicker to transpose, and fold as columns.
  std::int64_t shortestRow;
  /// Optional: `rows` for dense rows of the operand's own dtype, which it widens in registers.
  void (*narrowRows)(State* states, const std::byte* values, Tile tile) = nullptr;
};

/// Shares a reduction of [outer, count, inner] among threads. The shape alone decides how it is cut into segments,
/// so the result does not depend on the number of threads.
template <class Op, class T>
class Fold {
 public:
  using State = kernels::StateOf<Op, T>;
  using Sum = Total<Op, T>;

  Fold(FoldLoops<State, T> loops, Tensor& out, const Tensor& x, const std::optional<Tensor>& center, double divisor)
      : loops_(loops),
        out_{backend::data(out), out.dtype()},
        x_{backend::data(x), x.dtype()},
        centers_(kernels::dataOrNull<T>(center)),
        divisor_(divisor),
        outer_(x.size(0)),
        count_(x.size(1)),
        inner_(x.size(2)) {}

  [[gnu::noinline]] void run(backend::Context& context) const {
    const bool isSmall = count_ * inner_ <= kBlockSize && inner_ <= kTileSize && (inner_ == 1 || count_ <= kShortRun);
    if (!isSmall) return runInSegments(context);
    if (backend::isDryRun()) return;
    const std::int64_t batch = std::min(kBlockSize / (count_ * inner_), kTileSize / inner_);
    backend::parallelFor(outer_, backend::ceilDiv(kGrain, count_ * inner_), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t line = begin; line < end; line += batch) foldBatch(line, std::min(batch, end - line));
    });
  }

 private:
  static constexpr std::int64_t kBlockSize = 4 * kTileSize;  // Values for one call of an inner loop.
  static constexpr std::int64_t kTasks = 32;
  static constexpr std::int64_t kShortRun = 256;
  static constexpr std::int64_t kStreams = 16;  // As many distant rows as the processor's prefetcher follows.

  using States = std::array<State, kTileSize>;

  struct Part {
    std::int64_t line;
    std::int64_t begin;
    std::int64_t end;
    std::int64_t column;
    std::int64_t width;
  };

  /// Several whole lines of [count, inner], which share the cost of reading and finishing.
  void foldBatch(std::int64_t first, std::int64_t lines) const {
    TileBuffer<kBlockSize> buffer;
    alignas(64) States states;
    const std::int64_t size = count_ * inner_;
    if (inner_ > 1) {
      const T* const values = read(x_.at(first * size), {1, lines * size}, buffer.data());
      for (std::int64_t i = 0; i < lines; ++i) {
        loops_.columns(&states[i * inner_], {values + i * size, count_, inner_, inner_, centers((first + i) * inner_)},
                       false);
      }
    } else if (count_ < loops_.shortestRow) {
      const Plane transposed{x_.at(first * size).data, x_.dtype, 1, count_};
      const T* const values = read(transposed, {count_, lines}, buffer.data());
      loops_.columns(states.data(), {values, count_, lines, lines, centers(first)}, false);
    } else if (loops_.narrowRows != nullptr) {
      loops_.narrowRows(states.data(), x_.at(first * size).data, {lines, count_});
    } else {
      const T* const values = read(x_.at(first * size), {1, lines * size}, buffer.data());
      loops_.rows(states.data(), {values, lines, count_, count_, centers(first)});
    }
    finish(states.data(), first * inner_, lines * inner_);
  }

  void runInSegments(backend::Context& context) const {
    const std::int64_t width = std::min(inner_, x_.dtype == kDTypeOf<T> ? kTileSize : kBlockSize / kStreams);
    const std::int64_t strips = backend::ceilDiv(inner_, width);
    const std::int64_t wanted = std::min(backend::ceilDiv(kTasks, outer_ * strips), count_ * width / (4 * kGrain));
    const std::int64_t length =
        backend::ceilDiv(count_, std::clamp<std::int64_t>(count_ / 64, 1, std::max<std::int64_t>(wanted, 1)));
    const std::int64_t segments = backend::ceilDiv(count_, length);
    const std::int64_t results = outer_ * inner_;
    Sum* const partial =
        segments > 1 ? reinterpret_cast<Sum*>(context.workspace(segments * results * sizeof(Sum))) : nullptr;
    if (backend::isDryRun()) return;

    backend::parallelFor(
        segments * outer_ * strips, backend::ceilDiv(kGrain, length * width), [&](auto begin, auto end) {
          alignas(64) States states;
          std::array<Sum, kTileSize> totals;
          for (std::int64_t task = begin; task < end; ++task) {
            const std::int64_t segment = task / strips % segments;
            const std::int64_t column = task % strips * width;
            const Part part{task / strips / segments, segment * length, std::min(count_, (segment + 1) * length),
                            column, std::min(width, inner_ - column)};
            const std::int64_t first = part.line * inner_ + column;
            if (segments == 1 && count_ <= kShortRun) {
              foldRun(part, states);
              finish(states.data(), first, part.width);
              continue;
            }
            Sum* const sums = segments > 1 ? partial + segment * results + first : totals.data();
            foldRuns(part, sums, states);
            if (segments == 1) finish(sums, first, part.width);
          }
        });
    if (segments == 1) return;
    backend::parallelFor(results, backend::ceilDiv(kGrain / 2, segments), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = 1; i < segments; ++i) combine(partial + begin, partial + i * results + begin, end - begin);
      finish(partial + begin, begin, end - begin);
    });
  }

  void foldRuns(const Part& part, Sum* totals, States& states) const {
    std::fill_n(totals, part.width, Op::template identity<T>());
    for (Part run = part; run.begin < part.end; run.begin = run.end) {
      run.end = std::min(run.begin + (inner_ == 1 ? kBlockSize : kShortRun), part.end);
      foldRun(run, states);
      combine(totals, states.data(), part.width);
    }
  }

  [[gnu::noinline]] void foldRun(const Part& run, States& states) const {
    TileBuffer<kBlockSize> buffer;
    const T* const runCenters = centers(run.line * inner_ + run.column);
    const auto rowAt = [&](std::int64_t row) { return x_.at((run.line * count_ + row) * inner_ + run.column); };
    if (inner_ == 1) {
      const std::int64_t count = run.end - run.begin;
      if (loops_.narrowRows != nullptr) return loops_.narrowRows(states.data(), rowAt(run.begin).data, {1, count});
      const T* const values = read(rowAt(run.begin), {1, count}, buffer.data());
      return loops_.rows(states.data(), {values, 1, count, count, runCenters, run.begin});
    }
    const std::int64_t height = std::max(kStreams, kBlockSize / run.width);
    for (std::int64_t top = run.begin; top < run.end; top += height) {
      Matrix<T> block{reinterpret_cast<const T*>(rowAt(top).data),
                      std::min(height, run.end - top),
                      run.width,
                      inner_,
                      runCenters,
                      top};
      if (x_.dtype != kDTypeOf<T>) {
        block.values = read({rowAt(top).data, x_.dtype, inner_}, {block.rows, run.width}, buffer.data());
        block.rowStride = run.width;
      }
      loops_.columns(states.data(), block, top > run.begin);
    }
  }

  static const T* read(const Plane& from, Tile tile, std::byte* buffer) {
    return reinterpret_cast<const T*>(readTile(from, tile, kDTypeOf<T>, buffer));
  }

  /// Those of a tile of results.
  [[nodiscard]] const T* centers(std::int64_t first) const {
    return centers_ != nullptr ? centers_ + first : kZeroTile<T>.data();
  }

  template <class Other>
  static void combine(Sum* sums, const Other* others, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) sums[i] = Op::combine(sums[i], Sum{others[i]});
  }

  template <class S>
  [[gnu::noinline]] void finish(const S* states, std::int64_t first, std::int64_t count) const {
    using Center = std::conditional_t<std::is_same_v<State, T>, S, T>;
    using Result = decltype(Op::finish(*states, Center{}, divisor_));
    std::array<Result, kTileSize> results;
    for (std::int64_t done = 0; done < count; done += kTileSize) {
      const std::int64_t size = std::min(kTileSize, count - done);
      const T* const tileCenters = centers(first + done);
      for (std::int64_t i = 0; i < size; ++i)
        results[i] = Op::finish(states[done + i], Center{tileCenters[i]}, divisor_);
      writeTile(out_.at(first + done), {1, size}, kDTypeOf<Result>, reinterpret_cast<std::byte*>(results.data()),
                false);
    }
  }

  FoldLoops<State, T> loops_;
  Plane out_;
  Plane x_;
  const T* centers_;
  double divisor_;
  std::int64_t outer_;
  std::int64_t count_;
  std::int64_t inner_;
};

}  // namespace tenon::cpu
