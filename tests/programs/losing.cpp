// Preloaded, it makes the Vulkan function FUNCTION report a lost device, from a call of loseDevice on.

#include <dlfcn.h>

#include <cstdint>

#define QUOTED(name) #name
#define NAME_OF(function) QUOTED(function)

namespace {

constexpr int kDeviceLost = -4;
bool isLost = false;

}  // namespace

extern "C" void loseDevice() { isLost = true; }

extern "C" int FUNCTION(std::uint64_t a, std::uint64_t b, std::uint64_t c, std::uint64_t d) {
  void* const real = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), NAME_OF(FUNCTION));
  return isLost ? kDeviceLost : reinterpret_cast<decltype(&FUNCTION)>(real)(a, b, c, d);
}
