#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <vector>

namespace tenon::graph {

/// Many short lists, which are freed together. A pass runs for each new shape, and would otherwise spend a good part of
/// its time on the heap.
class IndexLists {
 public:
  using List = std::pmr::vector<std::size_t>;

  explicit IndexLists(std::size_t count)
      : memory_(std::make_unique<std::pmr::monotonic_buffer_resource>((count + 1) * 3 * sizeof(List))),
        lists_(count, memory_.get()) {}

  [[nodiscard]] std::size_t size() const noexcept { return lists_.size(); }
  void append() { lists_.emplace_back(); }
  [[nodiscard]] List& operator[](std::size_t index) { return lists_[index]; }
  [[nodiscard]] const List& operator[](std::size_t index) const { return lists_[index]; }

 private:
  std::unique_ptr<std::pmr::monotonic_buffer_resource> memory_;
  std::pmr::vector<List> lists_;
};

}  // namespace tenon::graph
