#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/backend/watch.hpp>

#include "core/transfer.hpp"

namespace tenon::detail {

/// The bits of `watchers`. From `kRecording` up, they count the threads that record.
enum Watcher : unsigned { kTrace = 1, kCheck = 2, kRecording = 4 };

/// Whether the trace, or check mode, applies to this thread's next op.
[[nodiscard]] bool isOn(Watcher watcher) noexcept;

void setWatcher(Watcher watcher, bool on) noexcept;

/// Reads `TENON_TRACE` and `TENON_CHECK`, once.
void watchAsEnvironmentSays();

/// Runs `launch`, which makes the copy, under the aids that are on.
void watchCopy(const End& to, const End& from, const backend::Loop<2>& loop, const std::function<void()>& launch);

/// Runs `launch`, and adds it to the trace if there is one.
bool watchByTrace(const Call& call, const std::function<bool()>& launch);

/// An op in words, for the trace and for messages.
struct OpRecord {
  std::string_view op;
  DType dtype;
  Device device;
  std::string kernel;  ///< The backend whose kernel ran, "declined" or "composed".
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
};

using Clock = std::chrono::steady_clock;

void openTrace(const std::filesystem::path& file);

/// Adds an op that has just ended to the trace, if there is one.
void trace(const OpRecord& record, Clock::time_point start);

/// A tensor on `reference` with the values and the strides of `x`.
[[nodiscard]] Tensor mirror(const Tensor& x);

/// Throws BackendError if an op's result, mirrored, is not what `reference` gave. `exact` leaves no tolerance.
void requireAgreement(const OpRecord& record, const Tensor& actual, const Tensor& expected, bool exact);

}  // namespace tenon::detail
