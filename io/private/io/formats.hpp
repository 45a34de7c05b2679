#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include <tenon/io/save.hpp>

#include "io/stored.hpp"

/// A reader for each format, and a writer for all but GGUF. In a build that lacks a format's library, both throw
/// UnsupportedError.
namespace tenon::io {

inline constexpr const char* kSoleName = "arr_0";

struct Contents {
  FileFormat format;
  std::string name;
  /// Each throws if Tenon cannot load that tensor, which leaves the others usable.
  std::map<std::string, std::function<Stored()>, std::less<>> tensors{};
  Metadata metadata{};
};

using Tensors = std::map<std::string, DeferredTensor>;

/// By its first bytes. Of a file that is none of them, the error says what it is instead, where that is known.
[[nodiscard]] FileFormat formatOf(const InputFile& file);

[[nodiscard]] Contents readGguf(const InputFile& file);
[[nodiscard]] Contents readNpy(const InputFile& file);
[[nodiscard]] Contents readNpz(const InputFile& file);
[[nodiscard]] Contents readSafetensors(const InputFile& file);
[[nodiscard]] Contents readShards(const InputFile& index, const std::filesystem::path& folder);

void writeNpy(const std::filesystem::path& path, const Tensors& tensors, const SaveOptions& options);
void writeNpz(const std::filesystem::path& path, const Tensors& tensors, const SaveOptions& options);
void writeSafetensors(const std::filesystem::path& path, const Tensors& tensors, const SaveOptions& options);
void writeShards(const std::filesystem::path& index, const Tensors& tensors, const SaveOptions& options);

inline constexpr std::string_view kIndexEnding = ".safetensors.index.json";

[[nodiscard]] inline std::int64_t bytesOf(const TensorInfo& info) {
  return info.shape.product() * itemSize(info.dtype);
}

[[noreturn]] inline void refuseCheckpoint(const InputFile& file) {
  file.refuse(
      "it is a PyTorch checkpoint or another pickle, which only Python can run; save its tensors with "
      "safetensors.torch.save_file");
}

}  // namespace tenon::io
