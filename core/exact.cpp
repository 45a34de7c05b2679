#include <algorithm>
#include <array>
#include <utility>

#include <tenon/backend/dispatch.hpp>
#include <tenon/exact.hpp>

#include "core/device_state.hpp"
#include "core/fail.hpp"

namespace tenon {
namespace {

constinit thread_local bool threadIsExact = false;

/// The slots for floats that leave a kernel no choice: they move or compare values, or IEEE 754 defines their results.
constexpr auto kWithOneResult = std::to_array<std::string_view>({"abs",         "add",        "all",
                                                                 "any",         "argmax",     "argmin",
                                                                 "argsort",     "ceil",       "dequantizeRows",
                                                                 "divide",      "equal",      "floor",
                                                                 "gather",      "greater",    "greaterEqual",
                                                                 "isinf",       "isnan",      "leakyRelu",
                                                                 "less",        "lessEqual",  "lookUp",
                                                                 "max",         "maxPool",    "maximum",
                                                                 "min",         "minimum",    "multiply",
                                                                 "negative",    "nms",        "notEqual",
                                                                 "packRnn",     "prelu",      "reciprocal",
                                                                 "relu",        "round",      "rsqrt",
                                                                 "scatter",     "scatterAdd", "sign",
                                                                 "sliceUpdate", "sqrt",       "subtract",
                                                                 "uniform",     "where"});
static_assert(std::ranges::is_sorted(kWithOneResult));

}  // namespace

ExactScope::ExactScope(bool on) noexcept : outer_(std::exchange(threadIsExact, on)) {}
ExactScope::~ExactScope() { threadIsExact = outer_; }

bool isExact() noexcept { return threadIsExact; }

bool detail::needsExactKernel(std::string_view op, Device device, DType dtype) {
  if (!stateOf(device).backend.traits().exact)
    fail<UnsupportedError>(op, "the backend {} has no exact mode", device.backend());
  return isFloat(dtype) && !std::ranges::binary_search(kWithOneResult, op);
}

}  // namespace tenon
