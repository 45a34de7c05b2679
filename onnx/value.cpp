#include "onnx/value.hpp"

#include "onnx/call.hpp"
#include "onnx/fail.hpp"

namespace tenon::onnx {

Sequence::Sequence(const std::vector<Tensor>& items) {
  for (const Tensor& item : items) append(item);
}

Sequence Sequence::appended(const Tensor& item) const {
  Sequence longer = size_ == std::ssize(*items_) ? *this : Sequence(items());
  longer.append(item);
  return longer;
}

void Sequence::append(const Tensor& item) {
  if (size_ > 0 && item.dtype() != items_->front().dtype())
    fail<DTypeError>("a tensor of {} cannot join a sequence of {}", item.dtype(), items_->front().dtype());
  items_->push_back(item);
  ++size_;
  bytes_ += bytesOf(item) + std::int64_t{sizeof(Tensor)};
}

Tensor withoutRepeats(Tensor x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.strides()[axis] == 0) x = x.slice(axis, {.stop = 1});
  }
  return x;
}

const Tensor& Value::on(Device where) {
  if (device.defined()) return device;
  if (packed) return device = packed->unpacked();
  if (!host.defined()) fail<ValueError>("it needs a tensor, and has {}", sequence ? "a sequence" : "an empty optional");
  return device = Call::precomputed([&] { return withoutRepeats(host).to(where); }).expand(host.shape());
}

}  // namespace tenon::onnx
