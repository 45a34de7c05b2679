#include "registry/loader.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenon/backend/mutex.hpp>
#include <tenon/registry/module.hpp>

#include "registry/linkage.hpp"

namespace tenon::registry {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "libtenon-backend-";
constexpr std::string_view kSuffix = ".so";

struct LoaderState {
  backend::RecursiveMutex mutex;  // A module may name another backend while it loads.
  std::vector<std::string> addedFolders;
  std::map<fs::path, std::string> refused;
};

LoaderState& state() {
  const backend::ForkGuard guard;
  static LoaderState& instance = *new LoaderState;
  return instance;
}

std::string anchored(const fs::path& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).lexically_normal();
}

// Found while libtenon loads, because the path that it was loaded by may be relative.
const std::string& folderBesideLibrary = *new std::string([] {
  if (isStaticLibrary()) return std::string();
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&state), &library);
  return anchored(fs::path(library.dli_fname).parent_path() / "tenon-backends");
}());

std::vector<std::string> searchFolders() {
  if (isStaticLibrary()) return {};
  std::vector<std::string> folders = state().addedFolders;
  if (const char* variable = secure_getenv("TENON_BACKEND_PATH")) {
    std::istringstream list(variable);
    for (std::string folder; std::getline(list, folder, ':');) {
      if (!folder.empty()) folders.push_back(anchored(folder));  // An empty item is not the working directory.
    }
  }
  folders.push_back(folderBesideLibrary);
  return folders;
}

/// From the dynamic loader's own words.
std::string whyNotOpened(std::string_view error) {
  if (error.find("cannot open shared object file: No such file") != std::string_view::npos) {
    return fmt::format("it needs {}, which was not found; install that, or add its folder to LD_LIBRARY_PATH",
                       error.substr(0, error.find(": ")));
  }
  return fmt::format("{}; rebuild it against this Tenon", error);
}

std::optional<Failure> load(const fs::path& file) {
  // dlopen is declared noexcept, but an exception from a static initialiser does come through it.
  void* (*volatile open)(const char*, int) = dlopen;
  void* library = nullptr;
  try {
    library = open(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  } catch (...) {
    return Failure{fmt::format(
        "a static initialiser threw: {}; move that code into a backend::Startup, because other threads may now block "
        "in the system's loader",
        currentExceptionText())};
  }
  if (library == nullptr) return Failure{whyNotOpened(dlerror())};

  const auto entryPoint = reinterpret_cast<decltype(&tenonBackendModule)>(dlsym(library, "tenonBackendModule"));
  if (entryPoint == nullptr) return Failure{"it does not define tenonBackendModule"};
  const Module* module = nullptr;
  try {
    module = entryPoint();
  } catch (...) {
    return Failure{"it threw while it loaded: " + currentExceptionText()};
  }
  if (module == nullptr) return Failure{"its tenonBackendModule returned null"};
  if (module->abiVersion != kAbiVersion) {
    return Failure{fmt::format("it has ABI {} and this Tenon has {}; rebuild it", module->abiVersion, kAbiVersion)};
  }
  return commit({module->entries, module->entryCount}, module->options);
}

/// A module is tried once: a second `dlopen` would not repeat its start-up.
std::variant<BackendId, Failure> loadOnce(const fs::path& file, std::string_view name) {
  auto& refused = state().refused;
  if (!refused.contains(file)) {
    const auto failure = load(file);
    if (const auto id = backendId(name)) return *id;
    refused[file] = failure ? failure->message : fmt::format("it registers no backend named '{}'", name);
  }
  return Failure{fmt::format("cannot load the module {}: {}", file.string(), refused[file])};
}

}  // namespace

std::variant<BackendId, Failure> resolve(std::string_view name) {
  if (!isBackendName(name)) return Failure{fmt::format("'{}' is not a backend name", name)};
  const std::scoped_lock lock(state().mutex);
  if (const auto id = backendId(name)) return *id;
  if (auto failure = commit(std::span<const Entry>())) return *failure;  // The built-in backends were refused.
  if (isStaticLibrary()) {
    return Failure{
        fmt::format("unknown backend '{}': a static Tenon loads no modules; link the shared one, or use one of {}",
                    name, fmt::join(knownBackends(), ", "))};
  }

  const std::string fileName = fmt::format("{}{}{}", kPrefix, name, kSuffix);
  const std::vector<std::string> folders = searchFolders();
  for (const std::string& folder : folders) {
    const fs::path file = fs::path(folder) / fileName;
    if (std::error_code ignored; fs::exists(file, ignored)) return loadOnce(file, name);
  }
  return Failure{fmt::format(
      "unknown backend '{}': there is no module {} in {}; add its folder to TENON_BACKEND_PATH, or use one of {}", name,
      fileName, fmt::join(folders, ", "), fmt::join(knownBackends(), ", "))};
}

std::vector<std::string> knownBackends() {
  const std::scoped_lock lock(state().mutex);
  const std::vector<std::string> committed = committedBackends();
  std::set<std::string> names(committed.begin(), committed.end());
  for (const std::string& folder : searchFolders()) {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      const fs::path& file = entry.path();
      const std::string stem = file.stem();
      if (file.extension() != kSuffix || !stem.starts_with(kPrefix)) continue;
      if (std::string name = stem.substr(kPrefix.size()); isBackendName(name)) names.insert(std::move(name));
    }
  }
  return {names.begin(), names.end()};
}

void addSearchFolder(const fs::path& folder) {
  const std::scoped_lock lock(state().mutex);
  state().addedFolders.push_back(anchored(folder));
}

}  // namespace tenon::registry
