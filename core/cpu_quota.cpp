#include "core/cpu_quota.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include <tenon/backend/loop.hpp>

namespace tenon::detail {
namespace {

/// Version 2 writes "max" for no limit, and version 1 writes -1.
std::optional<int> quotaOfGroup(const std::filesystem::path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>(backend::ceilDiv(quota, period), INT32_MAX));
}

/// How many CPUs' worth of time the process's control groups allow, rounded up, if any of them sets a limit.
std::optional<int> cpuQuota() {
  std::optional<int> least;
  std::ifstream memberships("/proc/self/cgroup");  // Lines of "hierarchy:controllers:path".
  for (std::string hierarchy, controllers, path; std::getline(memberships, hierarchy, ':') &&
                                                 std::getline(memberships, controllers, ':') &&
                                                 std::getline(memberships, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::filesystem::path mount = controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    // Each ancestor's limit applies too. A container may see its own group at the mount point, whatever its path.
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quotaOfGroup(mount / group)) least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace

int usableCpus() noexcept {
  static std::atomic<int> known = 0;  // A guarded initialiser could be held at a fork.
  if (known == 0) {
    cpu_set_t allowed;
    const int count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                          ? CPU_COUNT(&allowed)
                          : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
    known = std::clamp(cpuQuota().value_or(count), 1, count);
  }
  return known;
}

}  // namespace tenon::detail
