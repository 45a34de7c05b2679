#include <array>
#include <cstdio>
#include <forward_list>
#include <optional>

#include <tenon/backends.hpp>
#include <tenon/exact.hpp>
#include <tenon/memory.hpp>
#include <tenon/stream.hpp>
#include <tenon/threads.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

namespace {

thread_local std::array<char, 4096> lastError{};  // Of a fixed size, so that noting a failure cannot fail.
thread_local std::forward_list<StreamScope> scopes;

tenon_status note(tenon_status status, const char* message) noexcept {
  std::snprintf(lastError.data(), lastError.size(), "%s", message);
  return status;
}

}  // namespace

struct tenon_stream {
  Stream value;
};

struct tenon_event {
  Event value;
};

tenon_status c::noteCurrentException() noexcept try { throw; } catch (const Error& error) {
  return note(static_cast<tenon_status>(error.code()), error.what());
} catch (const std::bad_alloc&) {
  return note(TENON_OUT_OF_MEMORY_ERROR, "the host is out of memory");
} catch (const std::exception& error) {
  return note(TENON_BACKEND_ERROR, error.what());
} catch (...) {
  return note(TENON_BACKEND_ERROR, "something that is not a std::exception was thrown");
}

const char* tenon_last_error() { return lastError.data(); }

// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is a literal.
const char* tenon_version() { return version().data(); }

tenon_status tenon_device_open(const char* device, const char** name) {
  return attempt([&] { *required(name) = nameOf(deviceNamed(device)); });
}

tenon_status tenon_device_synchronize(const char* device) {
  return attempt([&] { deviceNamed(device).synchronize(); });
}

tenon_status tenon_set_memory_limit(const char* device, int64_t bytes) {
  return attempt([&] { setMemoryLimit(deviceNamed(device), bytes < 0 ? std::nullopt : std::optional(bytes)); });
}

tenon_status tenon_release_cached_memory(const char* device) {
  return attempt([&] { releaseCachedMemory(deviceNamed(device)); });
}

tenon_status tenon_set_thread_count(int32_t count) {
  return attempt([&] { setThreadCount(count); });
}

tenon_status tenon_memory_stats(const char* device, tenon_memory_info* info) {
  return attempt([&] {
    const MemoryStats stats = memoryStats(deviceNamed(device));
    *required(info) = {stats.inUse, stats.peakInUse, stats.cached, stats.allocations, stats.systemAllocations};
  });
}

bool tenon_set_exact_mode(bool on) {
  thread_local std::optional<ExactScope> scope;
  const bool before = isExact();
  scope.emplace(on);
  return before;
}

tenon_status tenon_stream_create(const char* device, tenon_stream** result) {
  return give(result, [&] { return Stream(deviceNamed(device)); });
}

void tenon_stream_free(tenon_stream* stream) { delete stream; }

tenon_status tenon_stream_synchronize(const tenon_stream* stream) {
  return attempt([&] { of(stream).synchronize(); });
}

tenon_status tenon_stream_wait(const tenon_stream* stream, const tenon_stream* other) {
  return attempt([&] { of(stream).wait(of(other).record()); });
}

tenon_status tenon_stream_record(const tenon_stream* stream, tenon_event** result) {
  return give(result, [&] { return of(stream).record(); });
}

tenon_status tenon_stream_wait_event(const tenon_stream* stream, const tenon_event* event) {
  return attempt([&] { of(stream).wait(of(event)); });
}

tenon_status tenon_event_is_done(const tenon_event* event, bool* result) {
  return attempt([&] { *required(result) = of(event).isDone(); });
}

tenon_status tenon_event_synchronize(const tenon_event* event) {
  return attempt([&] { of(event).synchronize(); });
}

void tenon_event_free(tenon_event* event) { delete event; }

tenon_status tenon_stream_push(const tenon_stream* stream) {
  return attempt([&] { scopes.emplace_front(of(stream)); });
}

tenon_status tenon_stream_pop() {
  return attempt([&] {
    if (scopes.empty()) throw ValueError("tenon_stream_pop: this thread has pushed no stream");
    scopes.pop_front();
  });
}
