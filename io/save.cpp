#include <algorithm>

#include "core/checks.hpp"
#include "core/recorder.hpp"
#include "io/formats.hpp"
#include "io/output_file.hpp"

namespace tenon {
namespace {

/// The same, but its tensor is held to what the header will have said.
DeferredTensor checked(const std::string& name, const DeferredTensor& given) {
  requireValid("save", given.info.dtype);
  checkedSize("save", given.info.shape, given.info.dtype);
  return {given.info, [&] {
            Tensor tensor = given.make();
            if (tensor.shape() != given.info.shape || tensor.dtype() != given.info.dtype) {
              fail<ValueError>("save", "'{}' is {} {}, but was announced as {} {}", name, tensor.dtype(),
                               tensor.shape(), given.info.dtype, given.info.shape);
            }
            return tensor;
          }};
}

}  // namespace

FileFormat formatFor(const std::filesystem::path& path) {
  std::string name = path.filename();
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (name.ends_with(".npy")) return FileFormat::Npy;
  if (name.ends_with(".npz")) return FileFormat::Npz;
  if (name.ends_with(".safetensors")) return FileFormat::Safetensors;
  if (name.ends_with(io::kIndexEnding)) return FileFormat::SafetensorsIndex;
  fail<FileError>(path.string(), "its name must end in .npy, .npz, .safetensors or {}", io::kIndexEnding);
}

void saveInTurn(const std::filesystem::path& path, const std::map<std::string, DeferredTensor>& tensors,
                const SaveOptions& options) {
  detail::refuseWhileRecording("save");
  const FileFormat format = formatFor(path);
  if (!options.metadata.empty() && (format == FileFormat::Npy || format == FileFormat::Npz)) {
    fail<ValueError>("save", "only safetensors files have metadata");
  }
  if (options.compress && format != FileFormat::Npz) fail<ValueError>("save", "only npz files can be compressed");
  io::Tensors all;
  for (const auto& [name, tensor] : tensors) all.emplace(name, checked(name, tensor));
  switch (format) {
    case FileFormat::Npy: return io::writeNpy(path, all, options);
    case FileFormat::Npz: return io::writeNpz(path, all, options);
    case FileFormat::Safetensors: return io::writeSafetensors(path, all, options);
    case FileFormat::SafetensorsIndex: return io::writeShards(path, all, options);
    case FileFormat::Gguf: break;  // No name leads to it.
  }
}

void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors, const SaveOptions& options) {
  io::Tensors all;
  for (const auto& [name, tensor] : tensors)
    all[name] = {{tensor.shape(), tensor.dtype()}, [&x = tensor] { return x; }};
  saveInTurn(path, all, options);
}

void save(const std::filesystem::path& path, const Tensor& tensor, const SaveOptions& options) {
  save(path, std::map<std::string, Tensor>{{io::kSoleName, tensor}}, options);
}

void saveRaw(const std::filesystem::path& path, const Tensor& tensor) {
  detail::refuseWhileRecording("saveRaw");
  io::OutputFile file(path);
  file.write(tensor, {});
  file.commit();
}

}  // namespace tenon
