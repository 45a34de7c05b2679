#pragma once

namespace tenon::detail {

/// The CPUs that the process may use, within its control groups' quota.
[[nodiscard]] int usableCpus() noexcept;

}  // namespace tenon::detail
