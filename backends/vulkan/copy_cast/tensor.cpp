#include <algorithm>

#include "copy_cast/copy_cast.hpp"

namespace tenon::vulkan {
namespace {

/// The device's address of the host's side of a copy. Null unless that was pinned for this very device.
std::byte* reachable(const Context& context, const Copy& copy, const std::byte* address) {
  return copy.pinned ? queueOf(context).gpu().memory.otherAddressOf(MemoryKind::Pinned, address) : nullptr;
}

class VulkanTensorImpl final : public TensorImpl {
 public:
  using TensorImpl::TensorImpl;

  void copyCast(Context& context, const Copy& copy) override { vulkan::copyCast(context, copy); }

  void copyCastFromHost(Context& context, const Copy& copy) override {
    if (const std::byte* const from = reachable(context, copy, copy.from))
      return vulkan::copyCast(context, {copy.to, from, copy.toType, copy.fromType, copy.loop});
    if (copy.pinned) queueOf(context).synchronize();
    (copy.isOneValue() ? fill : stageUpload)(context, copy);
  }

  void copyCastToHost(Context& context, const Copy& copy) override {
    if (std::byte* const to = reachable(context, copy, copy.to))
      return vulkan::copyCast(context, {to, copy.from, copy.toType, copy.fromType, copy.loop});
    stageDownload(context, copy);
    queueOf(context).reportFault();
  }
};

const Registrar<backend::MakeTensorImpl> tensorRegistrar(kName, kAllDTypes, backend::makeTensorImpl<VulkanTensorImpl>);

}  // namespace
}  // namespace tenon::vulkan
