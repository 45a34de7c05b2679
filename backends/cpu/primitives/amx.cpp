#include "primitives/amx.hpp"

#ifdef __x86_64__

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend.hpp"

bool tenon::cpu::hasAmx() {
  static const bool kIsEnabled = [] {
    constexpr unsigned kBFloat16TilesAndInt8 = 1U << 22 | 1U << 24 | 1U << 25;
    constexpr int kRequestPermission = 0x1023;
    constexpr int kTileData = 18;
    unsigned unused = 0;
    unsigned features = 0;
    return instructionSet() == "AVX-512" && __builtin_cpu_supports("avx512bf16") &&
           __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
           (features & kBFloat16TilesAndInt8) == kBFloat16TilesAndInt8 &&
           syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  }();
  return kIsEnabled;
}

#endif
