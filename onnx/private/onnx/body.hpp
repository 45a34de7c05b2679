#pragma once

#include <cstdint>
#include <vector>

#include "onnx/value.hpp"

namespace tenon::onnx {

/// The region of a Loop, a Scan or a SequenceMap, for its kernel to run.
class Body {
 public:
  /// A plan depends on the values of the constant inputs, and on only the shapes of the others. So trips share it.
  [[nodiscard]] virtual std::vector<Value> run(std::vector<Value> inputs) = 0;

  /// Values with the shapes and the dtypes that `run` would give, without running it. There are none if those depend
  /// on data, or if it would fail.
  [[nodiscard]] virtual std::vector<Value> preview(std::vector<Value> inputs) = 0;

  /// Counts memory that the kernel is about to take, or has given back, against the model's limit. Throws
  /// OutOfMemoryError.
  virtual void hold(std::int64_t bytes) = 0;

 protected:
  ~Body() = default;
};

}  // namespace tenon::onnx
