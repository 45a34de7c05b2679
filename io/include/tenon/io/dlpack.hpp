#pragma once

#include <cstdint>
#include <optional>

#include <tenon/tensor.hpp>

struct DLManagedTensorVersioned;

// DLPack 1.x, on the host and on `cuda`. A stream is a number, as in Python's protocol: on `cuda` a cudaStream_t, with
// 1 for the legacy default stream and 2 for the thread's; and -1 for no ordering. The host has none.
namespace tenon {

/// A DLDevice.
struct DLPackDevice {
  std::int32_t type = 0;
  std::int32_t index = 0;
};

/// These two throw UnsupportedError for a device that the other side has no name for.
[[nodiscard]] TENON_API DLPackDevice deviceToDLPack(Device device);
[[nodiscard]] TENON_API Device deviceFromDLPack(DLPackDevice device);

/// The current stream of `device`, which a producer must order after its own work before `fromDLPack`.
[[nodiscard]] TENON_API std::optional<std::intptr_t> dlpackStream(Device device);

/// Shares the memory, and takes ownership of `managed`, even if it throws, unless the build lacks DLPack.
[[nodiscard]] TENON_API Tensor fromDLPack(DLManagedTensorVersioned* managed);

struct DLPackOptions {
  /// The consumer's, which is made to wait for the tensor. If absent, the legacy default stream.
  std::optional<std::intptr_t> stream{};
  /// If absent, only a tensor that cannot be written to or has a negative stride is copied, since PyTorch mishandles
  /// both. If false, the first is shared with the read-only flag, and the second throws ValueError.
  std::optional<bool> copy{};
};

/// The caller owns the result, and ends it by its deleter. On `cuda` that waits for the device, since the consumer's
/// work on the memory may still be queued.
[[nodiscard]] TENON_API DLManagedTensorVersioned* toDLPack(const Tensor& tensor, const DLPackOptions& options = {});

}  // namespace tenon
