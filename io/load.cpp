#include "core/checks.hpp"
#include "io/formats.hpp"
#include "io/gguf_blocks.hpp"

namespace tenon {
namespace {

io::Contents open(const io::InputFile& file, const std::optional<std::filesystem::path>& folder) {
  switch (formatOf(file)) {
    case FileFormat::Npy: return io::readNpy(file);
    case FileFormat::Npz: return io::readNpz(file);
    case FileFormat::Safetensors: return io::readSafetensors(file);
    case FileFormat::Gguf: return io::readGguf(file);
    case FileFormat::SafetensorsIndex: break;
  }
  if (!folder) file.refuse("it is an index of shards, which can be opened only by its path");
  return io::readShards(file, *folder);
}

std::string someNames(const TensorFile& file) {
  std::vector<std::string> names = file.names();
  if (names.size() > 20) names.resize(21), names.back() = "...";
  return fmt::to_string(fmt::join(names, ", "));
}

io::Stored find(const TensorFile& file, const io::Contents& contents, std::string_view name) {
  const auto found = contents.tensors.find(name);
  if (found == contents.tensors.end()) {
    fail<FileError>(contents.name, "there is no tensor '{}' among its {}: {}", name, contents.tensors.size(),
                    someNames(file));
  }
  return found->second();
}

Tensor loadWhole(const io::InputFile& file, const Shape& shape, DType stored, const LoadOptions& options) {
  requireValid("loadRaw", stored);
  const std::int64_t bytes = checkedSize("loadRaw", shape, stored) * itemSize(stored);
  if (file.size() != bytes) file.refuse("it has {} bytes, but {} of {} takes {}", file.size(), shape, stored, bytes);
  return io::Stored{file, 0, {shape, stored}}.load(options);
}

}  // namespace

TensorFile::TensorFile(const std::filesystem::path& path)
    : contents_(std::make_shared<io::Contents>(open(io::InputFile(path), path.parent_path()))) {}

TensorFile TensorFile::fromMemory(std::span<const std::byte> bytes) {
  TensorFile file;
  file.contents_ = std::make_shared<io::Contents>(open(io::InputFile(bytes), std::nullopt));
  return file;
}

FileFormat TensorFile::format() const noexcept { return contents_->format; }
const Metadata& TensorFile::metadata() const noexcept { return contents_->metadata; }

std::vector<std::string> TensorFile::names() const {
  std::vector<std::string> result;
  result.reserve(contents_->tensors.size());
  for (const auto& [name, stored] : contents_->tensors) result.push_back(name);
  return result;
}

TensorInfo TensorFile::info(std::string_view name) const { return find(*this, *contents_, name).info; }

Tensor TensorFile::load(std::string_view name, const LoadOptions& options) const {
  return find(*this, *contents_, name).load(options);
}

std::string_view TensorFile::quantization(std::string_view name) const {
  const io::BlockType* const blocks = find(*this, *contents_, name).blocks;
  return blocks != nullptr ? blocks->name : "";
}

QuantizedMatrix TensorFile::loadQuantized(std::string_view name, Device device) const {
  const io::Stored stored = find(*this, *contents_, name);
  const auto& [shape, dtype] = stored.info;
  if (stored.blocks == nullptr || shape.size() != 2) {
    fail<FileError>(contents_->name, "the tensor '{}' is {} {}, not a quantised matrix", name,
                    stored.blocks != nullptr ? stored.blocks->name : toString(dtype), shape);
  }
  return QuantizedMatrix(loadBlocks(stored, 0, shape[0], {.device = device}));
}

std::map<std::string, Tensor> TensorFile::loadAll(const LoadOptions& options) const {
  for (const auto& [name, stored] : contents_->tensors) stored();  // Any refusal comes before any data is read.
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, stored] : contents_->tensors) tensors.emplace(name, stored().load(options));
  return tensors;
}

Tensor load(const std::filesystem::path& path, const LoadOptions& options) {
  const TensorFile file(path);
  const std::vector<std::string> names = file.names();
  if (names.size() != 1)
    fail<FileError>(path.string(), "it holds {} tensors, not one: {}", names.size(), someNames(file));
  return file.load(names[0], options);
}

Tensor loadRaw(const std::filesystem::path& path, const Shape& shape, DType stored, const LoadOptions& options) {
  return loadWhole(io::InputFile(path), shape, stored, options);
}

Tensor loadRaw(std::span<const std::byte> bytes, const Shape& shape, DType stored, const LoadOptions& options) {
  return loadWhole(io::InputFile(bytes), shape, stored, options);
}

}  // namespace tenon
