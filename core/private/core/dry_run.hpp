#pragma once

#include <cstdint>
#include <optional>

#include <tenon/backend/saved_call.hpp>

namespace tenon::detail {

/// Whether the call's kernel can be asked by `dryRun`.
[[nodiscard]] bool supportsDryRun(const SavedCall& call);

/// The bytes of workspace that the kernel needs, or nothing if it declines. The call's tensors have addresses, which
/// need not lead anywhere.
[[nodiscard]] std::optional<std::int64_t> dryRun(Device device, SavedCall& call);

}  // namespace tenon::detail
