#pragma once

#include <cstdint>

#include <tenon/tensor.hpp>

#include "generate/config.hpp"

namespace generate {

/// Both are float32, of [positions, headWidth / 2].
struct Angles {
  tenon::Tensor cosines;
  tenon::Tensor sines;
};

/// The rotary embedding's angles at the first `positions` positions.
[[nodiscard]] Angles rotaryTables(const Config& config, std::int64_t positions, tenon::Device device);

}  // namespace generate
