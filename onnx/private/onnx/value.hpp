#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "onnx/packed.hpp"

namespace tenon::onnx {

/// Shapes, axes and the like have no more values than this. Tensors of that size are worked on by the host.
inline constexpr std::int64_t kMaxShapeValues = 64;

/// Where known values are.
[[nodiscard]] inline Device hostDevice() {
  static const Device kHost("cpu");
  return kHost;
}

[[nodiscard]] inline std::int64_t bytesOf(const Tensor& x) { return x.size() * itemSize(x.dtype()); }

/// With an extent of 1 wherever it is broadcast.
[[nodiscard]] Tensor withoutRepeats(Tensor x);

/// Tensors on the model's device, within one run. It never changes, yet appending takes constant time: the longer
/// sequence shares its items with the shorter.
class Sequence {
 public:
  explicit Sequence(const std::vector<Tensor>& items = {});

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] const Tensor& operator[](std::int64_t index) const { return (*items_)[index]; }
  [[nodiscard]] std::vector<Tensor> items() const { return {items_->begin(), items_->begin() + size_}; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

  [[nodiscard]] Sequence appended(const Tensor& item) const;

 private:
  void append(const Tensor& item);

  std::shared_ptr<std::deque<Tensor>> items_ = std::make_shared<std::deque<Tensor>>();
  std::int64_t size_ = 0;
  std::int64_t bytes_ = 0;
};

/// One of a model's values: a tensor, in each of the forms that it has, or a sequence. An optional is what it holds or,
/// if it is empty, none of these.
struct Value {
  Tensor host{};  ///< Its values, if they are known before the plan runs.
  Tensor device{};
  std::shared_ptr<const Packed> packed{};
  bool isConstant = false;
  std::optional<Sequence> sequence{};

  [[nodiscard]] bool isTensor() const { return host.defined() || device.defined() || packed; }

  /// It is uploaded, or unpacked, at the first call. Throws ValueError if it is no tensor.
  [[nodiscard]] const Tensor& on(Device where);
};

}  // namespace tenon::onnx
