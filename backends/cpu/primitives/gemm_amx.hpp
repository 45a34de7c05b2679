#pragma once

#include "primitives/gemm.hpp"

namespace tenon::cpu {

/// Whether products of that dtype may go to Intel's matrix unit: it is there, and they are of bfloat16, or of float32
/// in a run whose math mode allows rounding to that.
[[nodiscard]] bool mayUseAmx(DType dtype);

/// False if it may not, or if the product is too small to gain.
[[nodiscard]] bool multiplyOnAmx(const Gemm& gemm);

}  // namespace tenon::cpu
