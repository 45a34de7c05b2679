// Memory and copyCast. With this file alone, the backend has creation, views, casts and files.

#include <cstring>
#include <new>

#include <tenon/registry/module.hpp>

#include "example.hpp"

namespace example {
namespace {

using tenon::kAllDTypes;
using tenon::backend::Copy;
using tenon::backend::MakeBackend;
using tenon::backend::MakeTensorImpl;
using tenon::backend::makeTensorImpl;
using tenon::backend::Registrar;

constexpr std::align_val_t kAlignment{64};

class Backend final : public tenon::backend::Backend {
 public:
  [[nodiscard]] std::string describe(int /*device*/) const override { return "an imaginary device"; }

  [[nodiscard]] void* allocate(int /*device*/, tenon::MemoryKind /*kind*/, std::size_t bytes) override {
    return operator new(bytes, kAlignment, std::nothrow);
  }
  void release(int /*device*/, tenon::MemoryKind /*kind*/, void* memory) noexcept override {
    operator delete(memory, kAlignment);
  }
};

template <class To, class From>
void castOne(std::byte* to, const std::byte* from) {
  From value;  // The host's side may have any alignment.
  std::memcpy(&value, from, sizeof(From));
  const To result = tenon::cast<To>(value);
  std::memcpy(to, &result, sizeof(To));
}

void castAll(const Copy& copy) {
  auto* const cast = visit(copy.toType, [&]<class To>(To) {
    return visit(copy.fromType, []<class From>(From) { return &castOne<To, From>; });
  });
  const std::int64_t toSize = itemSize(copy.toType);
  const std::int64_t fromSize = itemSize(copy.fromType);
  copy.loop.forEach(
      [&](const auto& at) { cast(copy.to + at[Copy::kTo] * toSize, copy.from + at[Copy::kFrom] * fromSize); });
}

/// On real hardware, the last two would cross the bus.
class Storage final : public tenon::TensorImpl {
 public:
  using TensorImpl::TensorImpl;

  void copyCast(Context& /*context*/, const Copy& copy) override { castAll(copy); }
  void copyCastFromHost(Context& /*context*/, const Copy& copy) override { castAll(copy); }
  void copyCastToHost(Context& /*context*/, const Copy& copy) override { castAll(copy); }
};

std::unique_ptr<tenon::backend::Backend> makeBackend() { return std::make_unique<Backend>(); }

const Registrar<MakeBackend> backendRegistrar(kName, makeBackend);
const Registrar<MakeTensorImpl> storageRegistrar(kName, kAllDTypes, makeTensorImpl<Storage>);

}  // namespace
}  // namespace example

const tenon::registry::Module* tenonBackendModule() { return tenon::registry::localModule(); }
