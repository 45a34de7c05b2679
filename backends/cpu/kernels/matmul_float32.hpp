#pragma once

#include <tenon/kernels/epilogue.hpp>

#include "backend.hpp"

namespace tenon::cpu {

/// The Linear slot for float32. It takes every call that has no epilogue.
bool multiplyFloat32(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                     const kernels::Epilogue& epilogue);

}  // namespace tenon::cpu
