#pragma once

#include <functional>
#include <vector>

#include <tenon/onnx.hpp>

// What a caller gives a run, held against what the model declares.
namespace tenon::onnx {

using Sequences = decltype(Values::sequences);

/// The inputs in the order of the ports, checked and in their dtypes. One that is left out is undefined.
[[nodiscard]] std::vector<Tensor> checkedInputs(const std::vector<Port>& ports, const Tensors& given,
                                                const std::function<bool(std::size_t)>& isRequired);

/// The same for those that are sequences, with their items on the device.
[[nodiscard]] Sequences checkedSequences(const std::vector<Port>& ports, const Sequences& given, Device device);

/// The positions of those outputs, in order and each once.
[[nodiscard]] std::vector<std::size_t> positionsOf(const std::vector<Port>& ports,
                                                   const std::vector<std::string>& names);

/// Each tensor that is to be written into must be for one of the outputs at those positions.
void requireAmongOutputs(const std::vector<Port>& ports, const std::vector<std::size_t>& positions,
                         const Tensors& into);

/// `given` must have the output's shape and dtype.
void requireFits(const std::string& name, const Tensor& given, const Tensor& output);

}  // namespace tenon::onnx
