#include <tenon/io/dlpack.hpp>

#include "io/missing.hpp"

namespace tenon {

constexpr io::Missing kMissing{"DLPack", "dlpack.h 1.1 or later"};

DLPackDevice deviceToDLPack(Device /*device*/) { kMissing.refuse(); }
Device deviceFromDLPack(DLPackDevice /*device*/) { kMissing.refuse(); }
std::optional<std::intptr_t> dlpackStream(Device /*device*/) { kMissing.refuse(); }
Tensor fromDLPack(DLManagedTensorVersioned* /*managed*/) { kMissing.refuse(); }
DLManagedTensorVersioned* toDLPack(const Tensor& /*tensor*/, const DLPackOptions& /*options*/) { kMissing.refuse(); }

}  // namespace tenon
