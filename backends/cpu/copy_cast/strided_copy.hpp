#pragma once

#include <tenon/backend/copy.hpp>

namespace tenon::cpu {

/// For a copy that keeps its bits, which goes from source to destination with no buffer between.
void stridedCopy(const backend::Copy& copy);

}  // namespace tenon::cpu
