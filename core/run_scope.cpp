#include <utility>

#include <tenon/backend/label.hpp>
#include <tenon/backend/run_scope.hpp>
#include <tenon/error.hpp>

#include "core/recorder.hpp"
#include "core/scratch.hpp"

namespace tenon::backend {
namespace {

constinit thread_local RunSettings threadsSettings;

}  // namespace

const RunSettings& runSettings() noexcept { return threadsSettings; }

RunScope::RunScope(const RunSettings& settings) noexcept : outer_(std::exchange(threadsSettings, settings)) {}
RunScope::~RunScope() { threadsSettings = outer_; }

void throwIfCancelled() {
  const std::function<bool()>* const isCancelled = threadsSettings.isCancelled;
  if (isCancelled == nullptr) return;
  // It is the application's code, such as a Python signal handler, and any op that it calls is no part of this run.
  const RunScope defaults({});
  const LabelScope unlabelled(nullptr);
  const detail::RecorderScope unrecorded(nullptr);
  const detail::ScratchPause lasting;
  if ((*isCancelled)()) throw CancelledError("the run was cancelled");
}

}  // namespace tenon::backend
