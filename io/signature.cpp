#include <algorithm>

#include "io/formats.hpp"

namespace tenon::io {

FileFormat formatOf(const InputFile& file) {
  constexpr std::size_t kBrace = 8;  // Where a safetensors header opens. Text has no zero byte just before.
  const std::string head = file.text(0, std::min<std::int64_t>(file.size(), 64), "the signature");
  const bool hasBrace = head.size() > kBrace && head[kBrace] == '{';
  if (head.starts_with("\x93NUMPY")) return FileFormat::Npy;
  if (head.starts_with("GGUF")) return FileFormat::Gguf;  // As a safetensors header's length, that is past the limit.
  if (hasBrace && head[kBrace - 1] == 0) return FileFormat::Safetensors;
  if (head.size() <= kBrace) file.refuse("the file is truncated: it has {} bytes", head.size());
  if (head.starts_with("PK")) return FileFormat::Npz;
  if (head.starts_with("version https://git-lfs"))
    file.refuse("it is a Git LFS pointer; fetch the file with `git lfs pull`");
  if (head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) refuseCheckpoint(file);
  if (const auto first = head.find_first_not_of("\xEF\xBB\xBF \t\r\n"); first < head.size() && head[first] == '{') {
    return FileFormat::SafetensorsIndex;
  }
  if (!hasBrace) file.refuse("it is not an npy, npz, safetensors or GGUF file");
  return FileFormat::Safetensors;
}

}  // namespace tenon::io
