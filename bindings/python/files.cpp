#include <array>

#include <nanobind/stl/map.h>

#include "binding.hpp"

namespace tenon::python {
namespace {

using Path = std::filesystem::path;

LoadOptions loadOptions(const MaybeDType& dtype, const DeviceName& device) {
  const auto checkForInterrupt = [](std::int64_t /*bytes*/) {
    const AcquiredGil acquired;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  return {dtypeIn(dtype), deviceNamed(device), checkForInterrupt};
}

void openFile(TensorFile* self, const std::variant<nb::bytes, Path>& source) {
  if (const auto* const bytes = std::get_if<nb::bytes>(&source)) {
    new (self) TensorFile(TensorFile::fromMemory({static_cast<const std::byte*>(bytes->data()), bytes->size()}));
  } else {
    requireExists(std::get<Path>(source));
    const ReleasedGil released;
    new (self) TensorFile(std::get<Path>(source));
  }
}

void saveAll(const Path& path, const std::map<std::string, Tensor>& tensors, const Metadata& metadata, bool compress,
             std::optional<std::int64_t> shardBytes) {
  requireExists(absolute(path).parent_path());
  const ReleasedGil released;
  save(path, tensors, {metadata, compress, shardBytes.value_or(SaveOptions().shardBytes)});
}

}  // namespace

void bindFiles(nb::module_& m) {
  static constexpr std::array kFormats{"npy", "npz", "safetensors", "safetensors_index", "gguf"};
  nb::class_<TensorFile>(m, "TensorFile", "An open file of named tensors, from its path or its bytes.")
      .def("__init__", openFile, "source"_a, nb::keep_alive<1, 2>())
      .def_prop_ro("format",
                   [](const TensorFile& file) { return kFormats.at(static_cast<std::size_t>(file.format())); })
      .def_prop_ro("metadata", &TensorFile::metadata)
      .def_prop_ro("names", &TensorFile::names)
      .def(
          "load",
          [](const TensorFile& file, std::string_view name, const MaybeDType& dtype, const DeviceName& device) {
            return file.load(name, loadOptions(dtype, device));
          },
          "name"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(), kReleasesGil)
      .def("quantization", &TensorFile::quantization, "name"_a,
           "The type of its blocks, such as 'Q4_K', or '' if it is not stored quantised.")
      .def(
          "load_quantized",
          [](const TensorFile& file, std::string_view name, const DeviceName& device) {
            return file.loadQuantized(name, deviceNamed(device));
          },
          "name"_a, nb::kw_only(), "device"_a = nb::none(), kReleasesGil)
      .def(
          "load_all",
          [](const TensorFile& file, const MaybeDType& dtype, const DeviceName& device) {
            return file.loadAll(loadOptions(dtype, device));
          },
          nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(), kReleasesGil);
  m.def("_save", saveAll, "path"_a, "tensors"_a, "metadata"_a, "compress"_a, "shard_bytes"_a.none());
  m.def(
      "load_raw",
      [](const Path& path, const Ints& shape, const DTypeName& stored, const MaybeDType& dtype,
         const DeviceName& device) {
        requireExists(path);
        const ReleasedGil released;
        return loadRaw(path, shape.dims(), stored, loadOptions(dtype, device));
      },
      "path"_a, "shape"_a, "stored"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none());
  m.def("save_raw", saveRaw, "path"_a, "x"_a, kReleasesGil);
}

}  // namespace tenon::python
