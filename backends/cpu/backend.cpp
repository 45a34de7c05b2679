#include "backend.hpp"

#include <tenon/threads.hpp>

#include <tenon/backend/host.hpp>

namespace tenon::cpu {
namespace {

class CpuBackend final : public backend::HostBackend {
 public:
  [[nodiscard]] Traits traits() const override {
    return {.hostMemory = true, .base = "reference", .strict = true, .exact = kHasVectorKernels};
  }

  [[nodiscard]] std::string describe(int /*device*/) const override {
    return instructionSet() + ", " + std::to_string(threadCount()) + (threadCount() == 1 ? " thread" : " threads");
  }

  [[nodiscard]] std::vector<LibraryInfo> libraries() const override { return tunedLibraries(); }
};

std::unique_ptr<backend::Backend> makeBackend() { return std::make_unique<CpuBackend>(); }

const Registrar<backend::MakeBackend> backendRegistrar(kName, makeBackend);
const Registrar<backend::MakeTensorImpl> tensorRegistrar(
    kName, kAllDTypes, backend::makeTensorImpl<backend::HostTensorImpl<backend::copyOnHost>>);

}  // namespace
}  // namespace tenon::cpu
