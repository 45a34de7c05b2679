#include "onnx/call.hpp"

#include "onnx/fail.hpp"

namespace tenon::onnx {

const Tensor& Value::on(Device where) {
  if (device.defined()) return device;
  if (packed) return device = packed->unpacked();
  Tensor distinct = host;  // The repeats of a broadcast take no room.
  for (int axis = 0; axis < host.rank(); ++axis) {
    if (host.strides()[axis] == 0) distinct = distinct.slice(axis, {.stop = 1});
  }
  return device = Call::precomputed([&] { return distinct.to(where); }).expand(host.shape());
}

const Tensor& Call::operator[](std::size_t input) const { return isOnHost_ ? at(input).host : at(input).on(device_); }

Value& Call::at(std::size_t input) const {
  if (!has(input)) fail<ValueError>("input {} is missing", input);
  return *inputs_[input];
}

}  // namespace tenon::onnx
