#pragma once

#include <functional>

#include <tenon/backend/plan_cache.hpp>
#include <tenon/backend/tensor_impl.hpp>

namespace tenon::backend {

/// Whether the tensor's values can never change: see `Tensor::freeze`.
[[nodiscard]] inline bool isFrozen(const Tensor& tensor) { return tensor.impl().storage().forms != nullptr; }

/// Another form of a frozen view, such as weights in a kernel's own order. `make` gives it, unless it has for that
/// view and `key` before. A storage keeps the few that were used last.
[[nodiscard]] TENON_API Tensor formOf(const Tensor& frozen, PlanKey key, const std::function<Tensor()>& make);

}  // namespace tenon::backend
