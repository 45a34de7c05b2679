#pragma once

namespace tenon::registry {

/// Whether this is the static library. It loads no modules, since one would bring a second, shared Tenon with it.
[[nodiscard]] bool isStaticLibrary() noexcept;

}  // namespace tenon::registry
