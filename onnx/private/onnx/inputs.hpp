#pragma once

#include <vector>

#include <tenon/onnx.hpp>

namespace tenon::onnx {

/// The inputs in the order of the ports, checked and in their dtypes. One that is left out is undefined.
[[nodiscard]] std::vector<Tensor> checkedInputs(const std::vector<Port>& ports, const Tensors& given);

}  // namespace tenon::onnx
