#include <tenon/backend/frozen.hpp>

#include "core/fail.hpp"
#include "core/recorder.hpp"
#include "core/scratch.hpp"
#include "core/storage.hpp"

namespace tenon {

void Tensor::freeze() {
  constexpr std::int64_t kMaxLayouts = 4;
  constexpr std::int64_t kPaddingBytes = 1 << 20;
  detail::refuseWhileRecording("freeze", "it changes a storage for good");
  detail::Storage& storage = impl().storage();
  if (storage.isOutside()) fail<ValueError>("freeze", "the memory is not Tenon's, so it may change; freeze a clone");
  if (storage.packedLayouts) return;
  const std::int64_t bytes = std::min(impl().capacity() * itemSize(dtype()), INT64_MAX / 8);
  storage.packedLayouts = std::make_shared<backend::Cache<const Tensor>>(
      backend::CacheOptions{.maxBytes = kMaxLayouts * bytes + kPaddingBytes, .maxEntries = kMaxLayouts});
  storage.makeReadOnly();
}

bool backend::isFrozen(const Tensor& tensor) { return tensor.impl().storage().packedLayouts != nullptr; }

Tensor backend::packedLayout(const Tensor& frozen, CacheKey key, const std::function<Tensor()>& pack) {
  extend(key, frozen);
  key.push_back(frozen.layout().offset);
  return *frozen.impl().storage().packedLayouts->get(frozen.device(), key, [&] {
    const detail::ScratchPause lasting;
    const Tensor packed = pack();
    return Sized{std::make_shared<const Tensor>(packed), packed.impl().capacity() * itemSize(packed.dtype())};
  });
}

}  // namespace tenon
