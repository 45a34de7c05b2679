#include "cuda/nvrtc.hpp"

#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include <tenon/backend/plan_cache.hpp>
#include <tenon/error.hpp>

#include "cuda/queue.hpp"

namespace tenon::cuda {
namespace {

struct Header {
  const char* name;
  const char* text;
};

constexpr auto kHeaders = std::to_array<Header>({
#include "nvrtc_headers.inc"
});

void check(nvrtcResult status, const std::string& log = {}) {
  if (status == NVRTC_SUCCESS) return;
  const std::string message = fmt::format("cuda: NVRTC failed with {} {}", nvrtcGetErrorString(status), log);
  if (status == NVRTC_ERROR_OUT_OF_MEMORY) throw OutOfMemoryError(message);
  throw BackendError(message);
}

void destroy(nvrtcProgram program) { nvrtcDestroyProgram(&program); }

/// As in 90.
int architectureOf(int device) {
  int major = 0;
  int minor = 0;
  cuda::check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  cuda::check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  return major * 10 + minor;
}

std::string imageOf(const std::string& source, int device) {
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
  check(nvrtcCreateProgram(&program, source.c_str(), "fused.cu", static_cast<int>(names.size()), texts.data(),
                           names.data()));
  const Owned<nvrtcProgram, destroy> owner(program);
  const auto text = [&](auto getSize, auto get) {
    std::size_t size = 0;
    check(getSize(program, &size));
    std::string result(size, '\0');
    check(get(program, result.data()));
    return result;
  };
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architectureOf(device));
  const std::array options{target.c_str(), "--std=c++20", "--device-as-default-execution-space",
                           "--fmad=false", "--minimal",   "--no-source-include"};
  const nvrtcResult status = nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  check(status, text(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  return text(nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

}  // namespace

bool Library::compilesFor(int device) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  return std::ranges::count(known, architectureOf(device)) > 0;
}

std::shared_ptr<const Library> Library::compile(int device, const std::string& source) {
  backend::PlanKey key(source.begin(), source.end());
  key.push_back(device);

  static auto& mutex = *new std::mutex;
  static auto& libraries = *new backend::PlanCache<std::shared_ptr<const Library>>;
  const DeviceScope scope(device);
  const std::scoped_lock lock(mutex);
  return libraries.get(key, [&] { return std::make_shared<const Library>(device, imageOf(source, device)); });
}

Library::Library(int device, const std::string& image) : device_(device) {
  cudaLibrary_t handle = nullptr;
  cuda::check(cudaLibraryLoadData(&handle, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  handle_.reset(handle);
}

Library::~Library() { drain(device_); }

cudaKernel_t Library::kernel(const char* name) const {
  cudaKernel_t found = nullptr;
  cuda::check(cudaLibraryGetKernel(&found, handle_.get(), name));
  return found;
}

}  // namespace tenon::cuda
