#include <mutex>

#include <tenon/backend/frozen.hpp>

#include "core/fail.hpp"
#include "core/recorder.hpp"
#include "core/scratch.hpp"

namespace tenon {

struct detail::Forms {
  std::mutex mutex;
  backend::PlanCache<Tensor> kept{4};
};

void Tensor::freeze() {
  detail::refuseWhileRecording("freeze", "it changes a storage for good");
  detail::Storage& storage = impl().storage();
  if (storage.isOutside()) fail<ValueError>("freeze", "the memory is not Tenon's, so it may change; freeze a clone");
  if (storage.forms) return;
  storage.forms = std::make_shared<detail::Forms>();
  storage.makeReadOnly();
}

Tensor backend::formOf(const Tensor& frozen, PlanKey key, const std::function<Tensor()>& make) {
  extend(key, frozen);
  key.push_back(frozen.layout().offset);
  const detail::ScratchScope lasting(frozen.device(), {});
  detail::Forms& forms = *frozen.impl().storage().forms;
  const std::scoped_lock lock(forms.mutex);
  return forms.kept.get(key, make);
}

}  // namespace tenon
