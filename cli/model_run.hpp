#pragma once

#include <tenon/onnx.hpp>

#include "commands.hpp"

/// The parts of `tenon run`.
namespace tenon::cli {

/// From files and, if the job asks for that, at random. They are on the model's device.
[[nodiscard]] onnx::Tensors inputsFor(const onnx::Model& model, const ModelRun& job);

/// Prints the time of a warm run, by node and by operator.
void printProfile(const onnx::Model& model, const onnx::Tensors& inputs);

/// Names the first node that differs from `reference`, and says how far each output does. False if a node differs.
[[nodiscard]] bool compareWithReference(const onnx::Model& model, const ModelRun& job, const onnx::Tensors& inputs,
                                        const onnx::Tensors& outputs);

}  // namespace tenon::cli
