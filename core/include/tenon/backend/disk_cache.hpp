#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <tenon/export.hpp>

namespace tenon::backend {

/// The bytes that `make` gave for this key in an earlier process, or else gives now. It is for compiled kernels, and
/// `key` holds all that they depend on. Processes may share the cache. One that is damaged, unwritable or another
/// user's costs only the call. docs/compile.md says where it is.
[[nodiscard]] TENON_API std::string cachedOnDisk(std::string_view key, const std::function<std::string()>& make);

}  // namespace tenon::backend
