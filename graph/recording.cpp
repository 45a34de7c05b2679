#include "graph/recording.hpp"

namespace tenon::graph {

Tensor Recording::addBuffer(Buffer::Role role, const Tensor& real) {
  Tensor standIn = storageLike(real);
  indices_.emplace(&standIn.impl(), buffers_.size());
  buffers_.push_back({role, standIn, role == Buffer::Role::Captured ? real.withLayout(standIn.layout()) : Tensor()});
  return standIn;
}

std::vector<std::vector<std::size_t>> Recording::users() const {
  std::vector<std::vector<std::size_t>> result(buffers_.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const auto& use : steps[i].uses()) {
      std::vector<std::size_t>& list = result[indexOf(*use.tensor)];
      if (list.empty() || list.back() != i) list.push_back(i);
    }
  }
  return result;
}

bool fillsStorage(const Tensor& view) {
  if (view.size() != view.impl().capacity()) return false;
  return view.size() == 0 || backend::Loop<1>{view.shape(), {view.strides()}}.simplify().strides[0] == Strides{1};
}

Tensor storageLike(const Tensor& view) { return Tensor({view.impl().capacity()}, view.dtype(), view.device()); }

}  // namespace tenon::graph
