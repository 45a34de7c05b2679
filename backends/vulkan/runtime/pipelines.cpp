#include "runtime/pipelines.hpp"

#include <mutex>
#include <string>

#include <fmt/ranges.h>

#include <tenon/backend/disk_cache.hpp>

namespace tenon::vulkan {
namespace {

constexpr VkDescriptorSetLayoutBinding kArgumentBinding{0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1,
                                                        VK_SHADER_STAGE_COMPUTE_BIT};
constexpr VkPushConstantRange kFirstGroup{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(std::uint32_t)};

/// Without these a device may take every float for finite, round as it likes, and flush subnormals. A module may ask
/// only for those that the device has.
Words withFloatControls(Code code, const PhysicalDevice& device) {
  using Mode = spv::ExecutionMode;
  using spv::Capability;
  const std::array controls{
      std::tuple(device.keepsSpecialValues, Capability::SignedZeroInfNanPreserve, Mode::SignedZeroInfNanPreserve),
      std::tuple(device.keepsSubnormals, Capability::DenormPreserve, Mode::DenormPreserve),
      std::tuple(device.roundsToEven, Capability::RoundingModeRTE, Mode::RoundingModeRTE)};
  Words result(code.begin(), code.begin() + kHeaderWords);
  for (const auto& [widths, capability, mode] : controls) {
    if (widths.for16 || widths.for32 || widths.for64)
      append(result, spv::Op::OpCapability, {static_cast<std::uint32_t>(capability)});
  }
  forEachInstruction(code, [&](spv::Op op, Code instruction) {
    append(result, instruction);
    if (op != spv::Op::OpEntryPoint) return;
    for (const auto& [widths, capability, mode] : controls) {
      for (const auto& [isThere, bits] : {std::pair(widths.for16, 16U), {widths.for32, 32U}, {widths.for64, 64U}}) {
        if (isThere) append(result, spv::Op::OpExecutionMode, {instruction[2], static_cast<std::uint32_t>(mode), bits});
      }
    }
  });
  return result;
}

/// A software device spells each access to memory out for each lane, and takes seconds to compile an unrolled kernel.
Words withoutUnrolling(Code code) {
  Words result(code.begin(), code.begin() + kHeaderWords);
  forEachInstruction(code, [&](spv::Op op, Code instruction) {
    append(result, instruction);
    if (op == spv::Op::OpLoopMerge) result.back() = static_cast<std::uint32_t>(spv::LoopControlMask::DontUnroll);
  });
  return result;
}

}  // namespace

Pipelines::Pipelines(const PhysicalDevice& physical, VkDevice device)
    : physical_(physical),
      device_(device),
      setLayout_(device, vkCreateDescriptorSetLayout,
                 VkDescriptorSetLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = 1,
                                                 .pBindings = &kArgumentBinding}),
      layout_(device, vkCreatePipelineLayout,
              VkPipelineLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &setLayout_.get(),
                                         .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &kFirstGroup}) {}

VkPipeline Pipelines::get(Code code, const Specialization& specialization, Code program,
                          const std::function<Words()>& link) {
  std::pair key(code.data(), Words{Uint(specialization.threads).value});
  append(key.second, specialization.values);
  append(key.second, program);
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = compiled_.find(key); found != compiled_.end()) return found->second;
  }
  Words module = withFloatControls(link ? link() : code, physical_);
  if (physical_.type == VK_PHYSICAL_DEVICE_TYPE_CPU && !link) module = withoutUnrolling(module);
  VkPipeline fresh = compile(module, specialization);
  const std::scoped_lock lock(mutex_);
  const auto [kept, isNew] = compiled_.emplace(std::move(key), fresh);
  if (!isNew) vkDestroyPipeline(device_, fresh, nullptr);
  return kept->second;
}

VkPipeline Pipelines::compile(const Words& code, const Specialization& specialization) const {
  const bool hasExactHalves =
      physical_.keepsSpecialValues.for16 && physical_.keepsSubnormals.for16 && physical_.roundsToEven.for16;
  Words ids{0, 1, 2};
  Words values{Uint(specialization.threads).value, Uint(physical_.subgroup).value, Uint(hasExactHalves).value};
  append(ids, specialization.ids);
  append(values, specialization.values);
  std::vector<VkSpecializationMapEntry> entries(ids.size());
  for (std::uint32_t i = 0; i < ids.size(); ++i) entries[i] = {ids[i], 4 * i, 4};
  const VkSpecializationInfo constants{Uint(entries.size()).value, entries.data(), 4 * values.size(), values.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = Uint(physical_.subgroup).value};
  const Owned<VkShaderModule, vkDestroyShaderModule> module(
      device_, vkCreateShaderModule,
      VkShaderModuleCreateInfo{
          .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = 4 * code.size(), .pCode = code.data()});
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                   .pNext = physical_.choosesSubgroup ? &subgroup : nullptr,
                                                   .flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT,
                                                   .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                   .module = module.get(),
                                                   .pName = "main",
                                                   .pSpecializationInfo = &constants},
                                         .layout = layout()};

  VkPipeline pipeline = VK_NULL_HANDLE;
  // Makes the pipeline with a cache that starts as `saved`, and gives what that holds then.
  const auto make = [&](std::string saved) {
    const Owned<VkPipelineCache, vkDestroyPipelineCache> cache(
        device_, vkCreatePipelineCache,
        VkPipelineCacheCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                  .initialDataSize = saved.size(),
                                  .pInitialData = saved.data()});
    check(vkCreateComputePipelines(device_, cache.get(), 1, &info, nullptr, &pipeline));
    std::size_t bytes = 0;
    check(vkGetPipelineCacheData(device_, cache.get(), &bytes, nullptr));
    saved.resize(bytes);
    check(vkGetPipelineCacheData(device_, cache.get(), &bytes, saved.data()));
    return saved;
  };
  std::string saved;
  if (physical_.type != VK_PHYSICAL_DEVICE_TYPE_CPU) {  // Lavapipe saves nothing.
    const std::string_view text(reinterpret_cast<const char*>(code.data()), 4 * code.size());
    saved = backend::cachedOnDisk(fmt::format("{} {} {}", physical_.cacheKey, values, text), [&] { return make({}); });
  }
  if (pipeline == VK_NULL_HANDLE) make(std::move(saved));
  return pipeline;
}

}  // namespace tenon::vulkan
