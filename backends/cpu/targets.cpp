#include <cstdlib>
#include <string_view>

#include <fmt/format.h>
#include <hwy/highway.h>
#include <hwy/targets.h>

#include "backend.hpp"

namespace tenon::cpu {

const bool kHasVectorKernels = true;

std::string instructionSet() {
  if (HWY_ARCH_ARM_A64) return "NEON";
  const std::int64_t best = hwy::SupportedAndGeneratedTargets().front();
  return best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best);
}

std::vector<LibraryInfo> tunedLibraries() {
  return {{"Highway", fmt::format("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH)}};
}

VectorStartup::VectorStartup(void (*registerKernels)()) {
  // A lower bit is a better target. Arm has one target, whose bit is above all of these.
  if (const char* limit = std::getenv("TENON_CPU_ISA")) {  // NOLINT(concurrency-mt-unsafe)
    if (std::string_view(limit) == "avx2") hwy::DisableTargets(HWY_AVX2 - 1);
    if (std::string_view(limit) == "sse2") hwy::DisableTargets(HWY_SSE2 - 1);
  }
  registerKernels();
}

}  // namespace tenon::cpu
