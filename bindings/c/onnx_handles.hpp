#pragma once

#include <tenon/onnx.h>
#include <tenon/onnx.hpp>

#include "handles.hpp"

struct tenon_model_options {
  tenon::onnx::ModelOptions value{};
};
