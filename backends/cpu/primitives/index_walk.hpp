#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tenon/kernels/index.hpp>

// What gathers and scatters share.
namespace tenon::cpu {

/// Counts a negative index from the end. One that is out of range stays so.
[[nodiscard]] inline std::int64_t wrapIndex(std::int64_t index, std::int64_t extent) {
  return index + (index >> 63 & extent);
}

/// Throws for the first index that is out of range, in row-major order.
void requireIndicesInRange(std::string_view op, const Tensor& indices, std::int64_t extent);

/// Rows of items, with their indices and the starts of their lines in the table.
struct IndexBlock {
  struct Steps {
    std::int64_t item;
    std::int64_t index;
    std::int64_t line;
  };

  std::byte* items;
  const std::int64_t* indices;
  std::byte* lines;
  std::int64_t rows;
  std::int64_t columns;
  Steps down;
  Steps across;
  std::int64_t extent;     ///< Of a line.
  std::int64_t entryStep;  ///< Along a line.

  /// Whether each row has one index, for adjacent items and as many adjacent entries.
  [[nodiscard]] bool hasRuns() const { return across.item == 1 && across.index == 0 && across.line == 1; }

  /// Whether each row of adjacent items and indices goes with one line of adjacent entries.
  [[nodiscard]] bool isAlongRows() const {
    return across.item == 1 && across.index == 1 && across.line == 0 && entryStep == 1;
  }
};

/// Cuts `kernels::indexLoop` into blocks of its last two axes.
class IndexWalk {
 public:
  IndexWalk(const Tensor& items, const Tensor& table, const Tensor& indices, int axis);

  /// The first block of the whole walk.
  [[nodiscard]] const IndexBlock& first() const { return first_; }
  [[nodiscard]] std::int64_t rows() const { return rows_.size(); }

  /// Calls `f(block)` on blocks that cover rows `[begin, end)`, in order.
  template <class F>
  void forEach(std::int64_t begin, std::int64_t end, const F& f) const {
    IndexBlock block = first_;
    rows_.forEachRun(begin, end, [&](const auto& at, std::int64_t count) {
      block.items = first_.items + at[0] * itemBytes_;
      block.indices = first_.indices + at[1];
      block.lines = first_.lines + at[2] * itemBytes_;
      block.rows = count;
      f(block);
    });
  }

 private:
  backend::Loop<3> rows_;
  IndexBlock first_;
  std::int64_t itemBytes_;
};

}  // namespace tenon::cpu
