#pragma once

#include <map>
#include <string>

#include <tenon/onnx.hpp>

namespace tenon::onnx {

/// Runs the model over those extents, so that its arena has its size, its kernels are loaded and its plans are kept.
void warmUp(const Model& model, const std::map<std::string, ExtentRange>& ranges);

}  // namespace tenon::onnx
