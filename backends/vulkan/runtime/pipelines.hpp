#pragma once

#include <functional>
#include <map>
#include <shared_mutex>

#include "runtime/physical_device.hpp"
#include "runtime/spirv.hpp"

namespace tenon::vulkan {

/// The most that a shader's arguments take. They are one uniform buffer.
inline constexpr std::size_t kMaxArgumentBytes = 4096;

/// A shader's specialisation constants, beside the three that all have.
struct Specialization {
  std::int64_t threads;
  std::span<const std::uint32_t> ids;
  std::span<const std::uint32_t> values;
};

/// A device's compute pipelines, which share one layout. Threads may share it, and it is never destroyed.
class Pipelines {
 public:
  Pipelines(const PhysicalDevice& physical, VkDevice device);

  [[nodiscard]] VkDescriptorSetLayout setLayout() const noexcept { return setLayout_.get(); }
  [[nodiscard]] VkPipelineLayout layout() const noexcept { return layout_.get(); }

  /// Compiled at the first call, or taken from the disk cache. `code` is built into the module. If there is a `link`,
  /// it gives what is compiled instead, and that depends on `program` too.
  [[nodiscard]] VkPipeline get(Code code, const Specialization& specialization, Code program = {},
                               const std::function<Words()>& link = {});

 private:
  [[nodiscard]] VkPipeline compile(const Words& code, const Specialization& specialization) const;

  const PhysicalDevice& physical_;
  VkDevice device_;
  Owned<VkDescriptorSetLayout, vkDestroyDescriptorSetLayout> setLayout_;
  Owned<VkPipelineLayout, vkDestroyPipelineLayout> layout_;
  std::shared_mutex mutex_;
  std::map<std::pair<const std::uint32_t*, Words>, VkPipeline> compiled_;
};

}  // namespace tenon::vulkan
