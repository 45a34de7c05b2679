#pragma once

#include <functional>
#include <span>

#include "graph/recording.hpp"

namespace tenon::graph {

inline constexpr std::string_view kFused = "fused";

/// Whether the step is an element-wise op or a copy.
[[nodiscard]] bool isFusable(const Step& step);

/// One step that does what `steps` do, which all write one shape, and whose views are the same or apart wherever
/// one is written. It stores only the views for which `isNeeded` holds. Its call is null if the backend declines.
[[nodiscard]] Step fusedStep(std::span<const Step* const> steps, const std::function<bool(const Tensor&)>& isNeeded);

}  // namespace tenon::graph
