#include "fusion/nvrtc.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <span>
#include <vector>

#include <tenon/backend/cache.hpp>
#include <tenon/backend/disk_cache.hpp>
#include <tenon/error.hpp>

#include "runtime/queue.hpp"

#include "runtime/device_code.hpp"

namespace tenon::cuda {
namespace {

struct Header {
  const char* name;
  const char* text;
};

constexpr auto kHeaders = std::to_array<Header>({
#include "nvrtc_headers.inc"
});

void checkNvrtc(nvrtcResult status, const std::string& log = {}) {
  if (status == NVRTC_SUCCESS) return;
  const std::string message = fmt::format("cuda: NVRTC failed with {} {}", nvrtcGetErrorString(status), log);
  if (status == NVRTC_ERROR_OUT_OF_MEMORY) throw OutOfMemoryError(message);
  throw BackendError(message);
}

void destroy(nvrtcProgram program) { nvrtcDestroyProgram(&program); }

/// NVRTC opens its built-in headers' library by name, which the module's run path does not reach. It lies beside NVRTC,
/// and once it is loaded, the name finds it.
void loadBuiltins() {
  int major = 0;
  int minor = 0;
  checkNvrtc(nvrtcVersion(&major, &minor));
  Dl_info nvrtc{};
  if (dladdr(nvrtcGetErrorString(NVRTC_SUCCESS), &nvrtc) == 0) return;  // Any address within it.
  const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  dlopen(std::filesystem::path(nvrtc.dli_fname).replace_filename(name).c_str(), RTLD_LAZY);
}

std::string compiled(const std::string& source, std::span<const char* const> options) {
  [[maybe_unused]] static const bool kHasTried = (loadBuiltins(), true);
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto [name, text] : kHeaders) {
    names.push_back(name);
    texts.push_back(text);
  }
  for (const char* name : {"bit", "cmath", "cstdint", "limits", "numbers", "string_view", "type_traits"}) {
    names.push_back(name);
    texts.push_back(R"(#include "standard.cuh")");
  }
  nvrtcProgram program = nullptr;
  checkNvrtc(nvrtcCreateProgram(&program, source.c_str(), "fused.cu", static_cast<int>(names.size()), texts.data(),
                                names.data()));
  const Owned<nvrtcProgram, destroy> owner(program);
  const auto text = [&](auto getSize, auto get) {
    std::size_t size = 0;
    checkNvrtc(getSize(program, &size));
    std::string result(size, '\0');
    checkNvrtc(get(program, result.data()));
    return result;
  };
  const nvrtcResult status = nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  checkNvrtc(status, text(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  return text(nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

std::string imageOf(const std::string& source, int device) {
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architectureOf(device));
  const std::array options{target.c_str(), "--std=c++20", "--device-as-default-execution-space",
                           "--fmad=false", "--minimal",   "--no-source-include"};
  int major = 0;
  int minor = 0;
  checkNvrtc(nvrtcVersion(&major, &minor));
  std::string key = fmt::format("NVRTC {}.{} {}\n", major, minor, fmt::join(options, " "));
  for (const auto [name, text] : kHeaders) key += fmt::format("{} {:x}\n", name, std::hash<std::string_view>()(text));
  return backend::cachedOnDisk(key + source, [&] { return compiled(source, options); });
}

}  // namespace

bool Library::compilesFor(int device) {
  int count = 0;
  checkNvrtc(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  checkNvrtc(nvrtcGetSupportedArchs(known.data()));
  return std::ranges::count(known, architectureOf(device)) > 0;
}

std::shared_ptr<const Library> Library::compile(Device device, const std::string& source) {
  backend::CacheKey key(source.size() / sizeof(std::int64_t) + 2);
  std::memcpy(key.data(), source.data(), source.size());
  key.back() = device.index();

  static auto& libraries = *new backend::Cache<const Library>({.maxBytes = std::int64_t{64} << 20});
  return libraries.get(device, key, [&] {
    const std::string image = imageOf(source, device.index());
    const DeviceScope scope(device.index());
    const auto bytes = static_cast<std::int64_t>(image.size() + std::span(key).size_bytes());
    return backend::Sized{std::make_shared<const Library>(device.index(), image), bytes};
  });
}

Library::Library(int device, const std::string& image) : device_(device) {
  cudaLibrary_t handle = nullptr;
  check(cudaLibraryLoadData(&handle, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  handle_.reset(handle);
}

Library::~Library() {
  drain(device_);
  cleanUpOn(device_, [this] { handle_.reset(); });
}

cudaKernel_t Library::kernel(const char* name) const {
  const DeviceScope scope(device_);
  cudaKernel_t found = nullptr;
  check(cudaLibraryGetKernel(&found, handle_.get(), name));
  return found;
}

}  // namespace tenon::cuda
