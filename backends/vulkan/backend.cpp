#include <fmt/format.h>

#include <tenon/registry/module.hpp>

#include "runtime/queue.hpp"

namespace tenon::vulkan {
namespace {

class VulkanBackend final : public backend::Backend {
 public:
  [[nodiscard]] Traits traits() const override { return {.captures = true, .strict = true}; }

  [[nodiscard]] int deviceCount() const override { return static_cast<int>(physicalDevices().size()); }
  [[nodiscard]] std::string describe(int device) const override { return physicalDevices().at(device).name; }
  [[nodiscard]] std::int64_t memoryBytes(int device) const override { return physicalDevices().at(device).memoryBytes; }

  [[nodiscard]] bool isSoftware(int device) const override {
    return physicalDevices().at(device).type == VK_PHYSICAL_DEVICE_TYPE_CPU;
  }

  [[nodiscard]] std::vector<LibraryInfo> libraries() const override {
    const PhysicalDevice& best = physicalDevices().front();
    return {{"Vulkan", fmt::format("{}.{}.{}", VK_API_VERSION_MAJOR(best.apiVersion),
                                   VK_API_VERSION_MINOR(best.apiVersion), VK_API_VERSION_PATCH(best.apiVersion))},
            {"driver", best.driver}};
  }

  [[nodiscard]] void* allocate(int device, MemoryKind kind, std::size_t bytes) override {
    return Gpu::at(device).memory.allocate(kind, bytes);
  }

  void release(int device, MemoryKind kind, void* data) noexcept override {
    Gpu::at(device).memory.release(kind, data);
  }

  [[nodiscard]] std::unique_ptr<backend::Queue> makeQueue(int device) override {
    return std::make_unique<VulkanQueue>(Gpu::at(device));
  }
};

std::unique_ptr<backend::Backend> makeBackend() { return std::make_unique<VulkanBackend>(); }

const Registrar<backend::MakeBackend> backendRegistrar(kName, makeBackend);

}  // namespace
}  // namespace tenon::vulkan

const tenon::registry::Module* tenonBackendModule() { return tenon::registry::localModule({.supportsDryRun = true}); }
