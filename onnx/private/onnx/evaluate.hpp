#pragma once

#include <span>

#include "onnx/program.hpp"

namespace tenon::onnx {

/// Calls the node's kernel under its label, and gives a tensor for each of its outputs that is wanted. On the host the
/// inputs are all known, and the ops run at once.
[[nodiscard]] Outputs evaluate(const Node& node, std::span<Value* const> inputs, Device device);
[[nodiscard]] Outputs evaluateOnHost(const Node& node, std::span<Value* const> inputs);

/// As `evaluate`. Along an axis on which every input of a mask's operator is broadcast, so is its result.
[[nodiscard]] Outputs evaluateDistinct(const Node& node, std::span<Value* const> inputs, Device device);

/// As `evaluate`, for a node that has a ValueKernel.
[[nodiscard]] std::vector<Value> evaluateValues(const Node& node, std::span<Value* const> inputs, Device device,
                                                Body* body);

}  // namespace tenon::onnx
