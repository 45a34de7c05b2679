#pragma once

#include <optional>

namespace tenon::detail {

/// How many CPUs' worth of time the process's control groups allow, rounded up, if any of them sets a limit.
[[nodiscard]] std::optional<int> cpuQuota();

/// The CPUs that the process may use, within that quota.
[[nodiscard]] int usableCpus() noexcept;

}  // namespace tenon::detail
