#include "runtime/physical_device.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <ranges>
#include <set>
#include <string_view>

#include <fmt/ranges.h>

#include <tenon/error.hpp>

namespace tenon::vulkan {
namespace {

constexpr const char* kNoDriver = "vulkan: no Vulkan driver finds a device; install your GPU's, or use cpu";

std::vector<std::pair<const char*, VkBool32*>> requiredOf(Features& f) {
  return {{"shaderInt64", &f.all.features.shaderInt64},
          {"shaderInt16", &f.all.features.shaderInt16},
          {"storageBuffer16BitAccess", &f.v11.storageBuffer16BitAccess},
          {"storageBuffer8BitAccess", &f.v12.storageBuffer8BitAccess},
          {"shaderFloat16", &f.v12.shaderFloat16},
          {"shaderInt8", &f.v12.shaderInt8},
          {"scalarBlockLayout", &f.v12.scalarBlockLayout},
          {"timelineSemaphore", &f.v12.timelineSemaphore},
          {"bufferDeviceAddress", &f.v12.bufferDeviceAddress},
          {"vulkanMemoryModel", &f.v12.vulkanMemoryModel},
          {"vulkanMemoryModelDeviceScope", &f.v12.vulkanMemoryModelDeviceScope},
          {"subgroupSizeControl", &f.v13.subgroupSizeControl},
          {"computeFullSubgroups", &f.v13.computeFullSubgroups},
          {"maintenance4", &f.v13.maintenance4}};
}

std::set<std::string> disabledWords() {
  const std::set<std::string> known{"float64", "limits", "matrices", "unified"};
  const char* const text = std::getenv("TENON_VULKAN_DISABLE");  // NOLINT(concurrency-mt-unsafe)
  std::set<std::string> words;
  for (const auto word : std::views::split(std::string_view(text != nullptr ? text : ""), ','))
    words.emplace(word.begin(), word.end());
  if (!std::ranges::includes(known, words))
    throw DeviceError(
        fmt::format("vulkan: TENON_VULKAN_DISABLE is '{}'; it takes any of {}", text, fmt::join(known, ",")));
  return words;
}

/// Questions to one device of Vulkan 1.3 or later.
class Survey {
 public:
  explicit Survey(VkPhysicalDevice handle)
      : handle_(handle),
        extensions_(listOf(VkExtensionProperties{}, vkEnumerateDeviceExtensionProperties, handle, nullptr)) {
    if (has(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) features_.v13.pNext = &features_.matrices;
    if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) v13_.pNext = &nvidia_;
    if (has(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) v13_.pNext = &amd_;
    vkGetPhysicalDeviceFeatures2(handle, &features_.all);
    vkGetPhysicalDeviceProperties2(handle, &all_);
    vkGetPhysicalDeviceMemoryProperties(handle, &memory_);
  }

  [[nodiscard]] std::vector<const char*> missing() {
    std::vector<const char*> names;
    for (const auto& [name, feature] : requiredOf(features_)) {
      if (*feature == VK_FALSE) names.push_back(name);
    }
    if ((v11_.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) == 0) names.push_back("subgroup shuffles");
    if (queues().second == 0) names.push_back("a compute queue");
    return names;
  }

  [[nodiscard]] PhysicalDevice describe() const {
    const VkPhysicalDeviceProperties& basics = all_.properties;
    const VkPhysicalDeviceLimits& limits = basics.limits;
    const bool choosesSubgroup = (v13_.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    const std::uint32_t subgroup =
        choosesSubgroup ? std::clamp(32U, v13_.minSubgroupSize, v13_.maxSubgroupSize) : v11_.subgroupSize;
    const std::uint32_t amdCores =
        amd_.shaderEngineCount * amd_.shaderArraysPerEngineCount * amd_.computeUnitsPerShaderArray;
    const auto together = [](VkShaderFloatControlsIndependence independence, VkBool32 f16, VkBool32 f32, VkBool32 f64) {
      const bool areTied = independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
      return areTied && (f16 & f32 & f64) == 0 ? FloatControl{} : FloatControl{f16 != 0, f32 != 0, f64 != 0};
    };
    return {
        .handle = handle_,
        .name = basics.deviceName,
        .driver = fmt::format("{} {}", v12_.driverName, v12_.driverInfo),
        .cacheKey = fmt::format("vulkan {} {} {} {:02x}", basics.vendorID, basics.deviceID, basics.driverVersion,
                                fmt::join(basics.pipelineCacheUUID, "")),
        .type = basics.deviceType,
        .apiVersion = basics.apiVersion,
        .memoryBytes = largestHeap(),
        .queueFamily = queues().first,
        .queueCount = queues().second,
        .cores = std::max({nvidia_.shaderSMCount, amdCores, 8U}),
        .subgroup = subgroup,
        .choosesSubgroup = choosesSubgroup,
        .maxThreads = std::bit_floor(std::min({limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0],
                                               subgroup * std::min(v13_.maxComputeWorkgroupSubgroups, 1024U)})),
        .maxGroups = limits.maxComputeWorkGroupCount[0],
        .sharedBytes = limits.maxComputeSharedMemorySize,
        .maxAllocation = std::min(v11_.maxMemoryAllocationSize, v13_.maxBufferSize),
        .argumentAlignment = static_cast<std::int64_t>(limits.minUniformBufferOffsetAlignment),
        .hasFloat64 = features_.all.features.shaderFloat64 != VK_FALSE,
        .hasUnifiedMemory = basics.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU && hasCachedDeviceMemory(),
        .matrices = matrixShape(subgroup),
        .keepsSpecialValues =
            together(VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL, v12_.shaderSignedZeroInfNanPreserveFloat16,
                     v12_.shaderSignedZeroInfNanPreserveFloat32, v12_.shaderSignedZeroInfNanPreserveFloat64),
        .keepsSubnormals = together(v12_.denormBehaviorIndependence, v12_.shaderDenormPreserveFloat16,
                                    v12_.shaderDenormPreserveFloat32, v12_.shaderDenormPreserveFloat64),
        .roundsToEven = together(v12_.roundingModeIndependence, v12_.shaderRoundingModeRTEFloat16,
                                 v12_.shaderRoundingModeRTEFloat32, v12_.shaderRoundingModeRTEFloat64)};
  }

 private:
  [[nodiscard]] bool has(std::string_view extension) const {
    return std::ranges::any_of(extensions_, [&](const auto& each) { return each.extensionName == extension; });
  }

  /// A family and the number of its queues. One without graphics does not hold a display up.
  [[nodiscard]] std::pair<std::uint32_t, std::uint32_t> queues() const {
    std::pair<std::uint32_t, std::uint32_t> chosen;
    for (std::uint32_t i = 0;
         const auto& family : listOf(VkQueueFamilyProperties{}, vkGetPhysicalDeviceQueueFamilyProperties, handle_)) {
      const VkQueueFlags flags = family.queueFlags & (VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT);
      if (flags == VK_QUEUE_COMPUTE_BIT || (chosen.second == 0 && (flags & VK_QUEUE_COMPUTE_BIT) != 0))
        chosen = {i, std::min(family.queueCount, 4U)};
      ++i;
    }
    return chosen;
  }

  [[nodiscard]] std::int64_t largestHeap() const {
    VkDeviceSize bytes = 0;
    for (const VkMemoryHeap& heap : std::span(memory_.memoryHeaps, memory_.memoryHeapCount)) {
      if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) bytes = std::max(bytes, heap.size);
    }
    return static_cast<std::int64_t>(bytes);
  }

  [[nodiscard]] bool hasCachedDeviceMemory() const {
    constexpr VkMemoryPropertyFlags kFlags =
        VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    return std::ranges::any_of(std::span(memory_.memoryTypes, memory_.memoryTypeCount),
                               [](const VkMemoryType& type) { return (type.propertyFlags & kFlags) == kFlags; });
  }

  /// The largest that the shaders can use.
  [[nodiscard]] std::optional<MatrixShape> matrixShape(std::uint32_t subgroup) const {
    if (features_.matrices.cooperativeMatrix == VK_FALSE) return {};
    const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
        vkGetInstanceProcAddr(instance(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
    const auto fits = [](std::uint32_t extent) { return extent == 8 || extent == 16; };
    std::optional<MatrixShape> best;
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
    const VkCooperativeMatrixPropertiesKHR blank{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    for (const auto& each : listOf(blank, list, handle_)) {
      if (each.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && each.BType == each.AType &&
          each.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && each.ResultType == each.CType &&
          each.scope == VK_SCOPE_SUBGROUP_KHR && fits(each.MSize) && fits(each.NSize) && fits(each.KSize) &&
          each.MSize <= subgroup && (!best || each.MSize * each.NSize * each.KSize > best->m * best->n * best->k)) {
        best = {each.MSize, each.NSize, each.KSize};
      }
    }
    return best;
  }

  VkPhysicalDevice handle_;
  std::vector<VkExtensionProperties> extensions_;
  Features features_;
  VkPhysicalDeviceMemoryProperties memory_{};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCorePropertiesAMD amd_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD};
  VkPhysicalDeviceVulkan13Properties v13_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
  VkPhysicalDeviceVulkan12Properties v12_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, &v13_};
  VkPhysicalDeviceVulkan11Properties v11_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12_};
  VkPhysicalDeviceProperties2 all_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11_};
};

PhysicalDevice without(const std::set<std::string>& words, PhysicalDevice device) {
  device.hasFloat64 &= !words.contains("float64");
  device.hasUnifiedMemory &= !words.contains("unified");
  if (words.contains("matrices")) device.matrices.reset();
  if (words.contains("limits")) {  // The least that Vulkan 1.3 allows.
    device.maxThreads = 128;
    device.maxGroups = 65535;
    device.sharedBytes = 16384;
    device.maxAllocation = 1 << 30;
    device.argumentAlignment = 256;
  }
  return device;
}

std::vector<PhysicalDevice> findDevices() {
  const std::set<std::string> disabled = disabledWords();
  std::vector<PhysicalDevice> devices;
  std::vector<std::string> reasons;
  std::uint32_t count = 0;
  if (vkEnumeratePhysicalDevices(instance(), &count, nullptr) != VK_SUCCESS || count == 0) throw DeviceError(kNoDriver);
  for (VkPhysicalDevice handle : listOf(VkPhysicalDevice{}, vkEnumeratePhysicalDevices, instance())) {
    VkPhysicalDeviceProperties basics;
    vkGetPhysicalDeviceProperties(handle, &basics);
    const auto missing = basics.apiVersion < VK_API_VERSION_1_3 ? std::vector{"Vulkan 1.3"} : Survey(handle).missing();
    if (missing.empty()) devices.push_back(without(disabled, Survey(handle).describe()));
    reasons.push_back(fmt::format("{} lacks {}", basics.deviceName, fmt::join(missing, ", ")));
  }
  if (devices.empty())
    throw DeviceError(fmt::format("vulkan: {}; update the driver, or use cpu", fmt::join(reasons, "; ")));
  std::ranges::stable_sort(devices, std::greater(), [](const PhysicalDevice& device) {
    return std::tuple(device.type != VK_PHYSICAL_DEVICE_TYPE_CPU, device.type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                      device.memoryBytes);
  });
  return devices;
}

}  // namespace

void PhysicalDevice::request(Features& features) const {
  for (const auto& required : requiredOf(features)) *required.second = VK_TRUE;
  features.all.features.shaderFloat64 = hasFloat64 ? VK_TRUE : VK_FALSE;
  features.matrices.cooperativeMatrix = VK_TRUE;
  if (matrices) features.v13.pNext = &features.matrices;
}

VkInstance instance() {
  static VkInstance handle = [] {
    const VkApplicationInfo application{
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Tenon", .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkInstance made = VK_NULL_HANDLE;
    const VkResult result = vkCreateInstance(&info, nullptr, &made);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER) throw DeviceError(kNoDriver);
    check(result);
    return made;
  }();
  return handle;
}

const std::vector<PhysicalDevice>& physicalDevices() {
  static const auto& devices = *new std::vector(findDevices());
  return devices;
}

}  // namespace tenon::vulkan
