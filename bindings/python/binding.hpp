#pragma once

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "casters.hpp"

namespace tenon::python {

namespace nb = nanobind;
using namespace nb::literals;

using Class = nb::class_<Tensor>;
using DeviceName = std::optional<std::string>;
using MaybeDType = std::optional<DTypeName>;
using MaybeTensor = std::optional<Tensor>;

/// For a function that may take long, or wait.
inline constexpr nb::call_guard<ReleasedGil> kReleasesGil;

void bindTensor(Class& tensor, nb::module_& m);
void bindIndexing(Class& tensor);
void bindElementwise(Class& tensor, nb::module_& m);
void bindDLPack(Class& tensor, nb::module_& m);
void bindNumpy(nb::module_& m);
void bindCreation(nb::module_& m);
void bindOps(nb::module_& m);
void bindQuantize(nb::module_& m);
void bindLayers(nb::module_& m);
void bindAttention(nb::module_& m);
void bindFiles(nb::module_& m);
void bindCompile(nb::module_& m);
void bindOnnx(nb::module_& m);

/// Raises FileNotFoundError and its kin, as Python's own functions would.
inline void requireExists(const std::filesystem::path& path) { callFrom("os", "stat", path); }

inline Device deviceNamed(const DeviceName& name) { return name ? Device(*name) : Device(); }

inline std::optional<DType> dtypeIn(const MaybeDType& name) {
  return name ? std::optional<DType>(*name) : std::nullopt;
}

inline TensorOptions optionsOf(const MaybeDType& dtype, const DeviceName& device) {
  return {dtypeIn(dtype), deviceNamed(device)};
}

/// `names` are in the order of the enumerators.
template <class Enum>
Enum choose(const std::string& name, std::initializer_list<std::string_view> names) {
  const auto* const found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string list;
  for (const std::string_view known : names) list.append(list.empty() ? "" : ", ").append(known);
  throw ValueError("'" + name + "' is not one of " + list);
}

}  // namespace tenon::python
