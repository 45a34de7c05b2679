#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/status.hpp"

namespace tenon::vulkan {

/// The extents of a cooperative matrix product.
struct MatrixShape {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// The features that a device is asked for, chained as Vulkan takes them.
struct Features {
  Features() = default;
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &v13};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
};

/// One of SPIR-V's float controls, with the widths for which a device has it.
struct FloatControl {
  bool for16 = false;
  bool for32 = false;
  bool for64 = false;
};

/// A device that Tenon can use, and what it offers, less what TENON_VULKAN_DISABLE names.
struct PhysicalDevice {
  VkPhysicalDevice handle;
  std::string name;
  std::string driver;
  std::string cacheKey;  ///< All that its compiled pipelines depend on.
  VkPhysicalDeviceType type;
  std::uint32_t apiVersion;
  std::int64_t memoryBytes;
  std::uint32_t queueFamily;
  std::uint32_t queueCount;

  std::int64_t cores;  ///< Multiprocessors or compute units, or a guess at them.
  std::int64_t subgroup;
  bool choosesSubgroup;
  std::int64_t maxThreads;  ///< A power of two.
  std::int64_t maxGroups;
  std::int64_t sharedBytes;
  std::uint64_t maxAllocation;
  std::int64_t argumentAlignment;

  bool hasFloat64;
  bool hasUnifiedMemory;  ///< The host reads and writes the device's memory as fast as its own.
  std::optional<MatrixShape> matrices;
  FloatControl keepsSpecialValues;
  FloatControl keepsSubnormals;
  FloatControl roundsToEven;

  /// Switches on what Tenon uses of this device.
  void request(Features& features) const;
};

[[nodiscard]] VkInstance instance();

/// The best first. Throws DeviceError, with what is missing, if there is none.
[[nodiscard]] const std::vector<PhysicalDevice>& physicalDevices();

}  // namespace tenon::vulkan
