#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/version.h>
#include <tenon/dtype.hpp>
#include <tenon/export.hpp>

namespace tenon {

struct DeviceInfo {
  std::string name;         ///< A string that Device takes.
  std::string description;  ///< The hardware, in words.
  std::int64_t memory = 0;  ///< In bytes, or 0 if the backend does not say.
};

struct LibraryInfo {
  std::string name;
  std::string version;
};

struct BackendInfo {
  std::vector<DeviceInfo> devices;
  std::vector<DType> dtypes;           ///< Those that its tensors can have.
  std::vector<LibraryInfo> libraries;  ///< As they were loaded, which may be later than what it was built with.
};

/// The built-in backends, the application's, and the modules on the search path, usable or not. Loads nothing.
[[nodiscard]] TENON_API std::vector<std::string> backendNames();

/// Throws DeviceError, with the reason and the remedy, if the backend cannot be used.
[[nodiscard]] TENON_API BackendInfo backendInfo(std::string_view name);

/// Adds a folder that is searched for modules, ahead of `TENON_BACKEND_PATH` and the one beside libtenon.
TENON_API void addBackendFolder(const std::filesystem::path& folder);

/// That of the libtenon in use, such as "0.2.0".
[[nodiscard]] TENON_API std::string_view version() noexcept;

}  // namespace tenon
