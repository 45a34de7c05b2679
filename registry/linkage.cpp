#include "registry/linkage.hpp"

namespace tenon::registry {

bool isStaticLibrary() noexcept { return TENON_IS_STATIC; }

}  // namespace tenon::registry
