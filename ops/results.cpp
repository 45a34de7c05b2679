#include "ops/results.hpp"

#include <algorithm>

#include "core/checks.hpp"

namespace tenon {

DenseResult::DenseResult(std::string_view op, Out out, const Shape& shape, DType dtype, Device device,
                         std::initializer_list<const Tensor*> inputs)
    : out_(out) {
  if (const Tensor* given = out.get()) {
    requireOut(op, *given, shape, dtype, device);
    const auto overlaps = [&](const Tensor* input) { return input != nullptr && mayOverlap(*given, *input); };
    if (given->isContiguous() && std::ranges::none_of(inputs, overlaps)) dense_ = *given;
  }
  if (!dense_.defined()) dense_ = Tensor(shape, dtype, device);
}

Tensor DenseResult::finish() {
  if (out_.get() == nullptr) return std::move(dense_);
  out_.get()->copyCast(dense_);
  return *out_.get();
}

}  // namespace tenon
