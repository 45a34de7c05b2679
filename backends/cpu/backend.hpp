#pragma once

#include <string>
#include <vector>

#include <tenon/backend/dispatch.hpp>
#include <tenon/kernels/domain.hpp>

/// Tuned kernels over the memory of `reference`, whose kernels do the rest.
namespace tenon::cpu {

using backend::Context;
using backend::Registrar;
using kernels::Domain;

inline constexpr const char* kName = "cpu";

/// False in a build without Highway.
extern const bool kHasVectorKernels;

/// The vector instructions in use.
[[nodiscard]] std::string instructionSet();

[[nodiscard]] std::vector<LibraryInfo> tunedLibraries();

/// Calls a function that picks one build of a file's vector code, by `HWY_DYNAMIC_DISPATCH`, and registers it.
/// The choice is thus made once, while the library loads.
struct VectorStartup {
  explicit VectorStartup(void (*registerKernels)());
};

}  // namespace tenon::cpu
