#include "onnx/constant.hpp"

#include <algorithm>

namespace tenon::onnx {

ConstantPtr Constant::madeBy(const Shape& shape, DType dtype, const std::function<Tensor()>& make) {
  return std::make_shared<Constant>(shape, dtype,
                                    [make, flat = std::make_shared<Tensor>()](const Tensor& part, std::int64_t first) {
                                      if (!flat->defined()) *flat = make().reshape({-1});
                                      part.view({-1}).copyCast(flat->slice(0, {first, first + part.size()}));
                                    });
}

Tensor Constant::read() const {
  if (!reader_) return values_;
  const Tensor all(shape(), dtype(), values_.device());
  reader_(all, 0);
  return all;
}

Tensor Constant::slice(std::int64_t first, std::int64_t count) const {
  if (!reader_) return values_.slice(0, {first, first + count});
  Shape some = shape();
  some[0] = count;
  const Tensor part(some, dtype(), values_.device());
  reader_(part, first * (size() / shape()[0]));
  return part;
}

const Tensor& Constant::values() {
  if (reader_) reader_(values_, 0);
  reader_ = nullptr;
  return values_;
}

void Constant::forEachSlice(const std::function<void(const Tensor&, std::int64_t)>& f) const {
  constexpr std::int64_t kSliceBytes = std::int64_t{2} << 20;
  if (!reader_ || size() == 0) return f(values_, 0);
  const std::int64_t rowSize = size() / shape()[0];
  Shape most = shape();
  most[0] = std::clamp<std::int64_t>(kSliceBytes / itemSize(dtype()) / rowSize, 1, most[0]);
  const Tensor buffer(most, dtype(), values_.device());
  for (std::int64_t first = 0; first < shape()[0]; first += most[0]) {
    const Tensor slice = buffer.slice(0, {.stop = shape()[0] - first});
    reader_(slice, first * rowSize);
    f(slice, first);
  }
}

}  // namespace tenon::onnx
