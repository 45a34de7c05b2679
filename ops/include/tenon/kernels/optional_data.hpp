#pragma once

#include <cstddef>
#include <optional>

#include <tenon/backend/tensor_impl.hpp>

namespace tenon::kernels {

/// The first element of an operand that may be left out.
template <class T = std::byte>
[[nodiscard]] T* dataOrNull(const std::optional<Tensor>& tensor) {
  return tensor ? backend::data<T>(*tensor) : nullptr;
}

}  // namespace tenon::kernels
