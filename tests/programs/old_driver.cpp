// Preloaded, it makes every Vulkan device report version 1.2.

#include <dlfcn.h>

#include <cstdint>

/// The version is the first field of the properties.
extern "C" void vkGetPhysicalDeviceProperties(void* device, std::uint32_t* properties) {
  void* const real = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetPhysicalDeviceProperties");
  reinterpret_cast<decltype(&vkGetPhysicalDeviceProperties)>(real)(device, properties);
  *properties = 1U << 22 | 2U << 12;
}
