#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>

#include <tenon/tenon.hpp>

namespace tenon::fuzz {

/// Each target defines it. It may throw Error; any other exception is a finding.
void tryInput(std::span<const std::byte> bytes);

inline void expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

}  // namespace tenon::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tenon;
  setMemoryLimit("cpu", 4 << 20);  // A small file may rightly ask for huge tensors.
  const std::int64_t before = memoryStats("cpu").inUse;
  try {
    fuzz::tryInput(std::as_bytes(std::span(data, size)));
  } catch (const Error& error) {
    fuzz::expect(error.what()[0] != 0, "an error has no message");
  }
  fuzz::expect(memoryStats("cpu").inUse == before, "a tensor has leaked");
  releaseCachedMemory("cpu");  // So that AddressSanitizer sees each tensor's memory anew.
  return 0;
}
