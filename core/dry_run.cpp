#include "core/dry_run.hpp"

#include "core/scratch.hpp"
#include "core/watchers.hpp"
#include "registry/catalog.hpp"

namespace tenon {
namespace {

thread_local bool isDryRunning = false;

class DryRunScope {
 public:
  DryRunScope() noexcept {
    isDryRunning = true;
    detail::watchers += detail::kRecording;
  }
  ~DryRunScope() {
    detail::watchers -= detail::kRecording;
    isDryRunning = false;
  }
  DryRunScope(const DryRunScope&) = delete;
  DryRunScope& operator=(const DryRunScope&) = delete;
};

}  // namespace

bool backend::isDryRun() noexcept {
  return detail::watchers.load(std::memory_order_relaxed) >= detail::kRecording && isDryRunning;
}

bool detail::supportsDryRun(const SavedCall& call) { return registry::supportsDryRun(call.kernel); }

std::optional<std::int64_t> detail::dryRun(Device device, SavedCall& call) {
  // No process has these addresses, so a kernel that runs all the same faults at once, and corrupts nothing.
  constexpr std::size_t kNowhere = std::size_t{1} << 61;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const ScratchScope memory(device, {reinterpret_cast<std::byte*>(kNowhere), kNowhere});
  const DryRunScope scope;
  backend::Context context(device, {});
  return call.run(context) ? std::optional(memory.wanted()) : std::nullopt;
}

}  // namespace tenon
