#pragma once

#include <tenon/backend/dispatch.hpp>

namespace tenon::detail {

/// Runs an empty op on `tensor`, which orders the current stream after its other users, and them after it.
inline void touch(const Tensor& tensor, bool writes) {
  backend::Uses uses;
  uses.add(backend::Uses::Use{&tensor, writes});
  const backend::Context context(tensor.device(), uses);
}

}  // namespace tenon::detail
