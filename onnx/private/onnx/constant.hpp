#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "onnx/packed.hpp"

namespace tenon::onnx {

/// A tensor that a model has before it runs. One from the file stays there until it is needed, and a large one can go
/// to its place a slice at a time, so that loading takes little memory beyond the model's own.
class Constant {
 public:
  /// Fills a row-major tensor on `cpu` with the values from element `first` on.
  using Reader = std::function<void(const Tensor& part, std::int64_t first)>;

  /// The values are on `cpu`.
  explicit Constant(Tensor values) : values_(std::move(values)) {}
  Constant(const Shape& shape, DType dtype, Reader reader) : values_(shape, dtype, "cpu"), reader_(std::move(reader)) {}

  /// One whose values `make` gives, on `cpu`, if they are ever needed.
  [[nodiscard]] static std::shared_ptr<Constant> madeBy(const Shape& shape, DType dtype,
                                                        const std::function<Tensor()>& make);

  [[nodiscard]] const Shape& shape() const { return values_.shape(); }
  [[nodiscard]] DType dtype() const { return values_.dtype(); }
  [[nodiscard]] std::int64_t size() const { return values_.size(); }

  /// Null once the values are in memory.
  [[nodiscard]] const Reader& reader() const { return reader_; }

  /// On `cpu`. They stay in memory from the first call on.
  [[nodiscard]] const Tensor& values();

  /// The same, or some places along their first axis, without keeping them. Do not write to the result.
  [[nodiscard]] Tensor read() const;
  [[nodiscard]] Tensor slice(std::int64_t first, std::int64_t count) const;

  /// Calls `f(slice, first)` for slices along the first axis, which it must have, that cover the values.
  void forEachSlice(const std::function<void(const Tensor&, std::int64_t)>& f) const;

  /// Whether the file has it as int4 or uint4. It is then held as int8 or uint8.
  bool hasFourBits = false;
  /// A pass gives this to a weight that it has made for one kind of node, if those take it in a form of its own.
  std::function<Packed::Form(Device)> pack{};

 private:
  Tensor values_;  // It has no memory before its first use.
  Reader reader_;
};

using ConstantPtr = std::shared_ptr<Constant>;

}  // namespace tenon::onnx
