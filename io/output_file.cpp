#include "io/output_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

#include "core/fail.hpp"

namespace tenon::io {

namespace fs = std::filesystem;

OutputFile::OutputFile(const fs::path& path) : name_(path.string()) {
  std::error_code error;
  target_ = fs::weakly_canonical(path, error);  // A link is written through, not replaced.
  if (error) fail<FileError>(name_, "cannot write it: {}", error.message());
  const fs::file_status old = fs::status(target_, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) fail<FileError>(name_, "cannot write it: not a regular file");
  check(!fs::exists(old) || access(target_.c_str(), W_OK) == 0);
  draft_ = target_.parent_path() / fmt::format(".tenon-{:08x}.tmp", std::random_device()());
  file_.reset(std::fopen(draft_.c_str(), "wbxe"));
  check(file_ != nullptr);
  if (fs::exists(old)) fs::permissions(draft_, old.permissions(), error);
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  fs::remove(draft_, ignored);
}

void OutputFile::seek(std::int64_t offset) { check(fseeko(file_.get(), offset, SEEK_SET) == 0); }

void OutputFile::write(std::string_view bytes) {
  check(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void OutputFile::write(const Tensor& tensor, const Progress& progress) {
  const std::int64_t item = itemSize(tensor.dtype());
  const std::int64_t step = (std::int64_t{8} << 20) / item;
  std::string buffer;
  for (std::int64_t first = 0; first < tensor.size(); first += step) {
    const std::int64_t count = std::min(step, tensor.size() - first);
    buffer.resize(static_cast<std::size_t>(count * item));
    tensor.copyCastTo(buffer.data(), tensor.dtype(), count, first);
    write(buffer);
    if (progress) progress(count * item);
  }
}

void OutputFile::commit() {
  check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
  check(std::fclose(file_.release()) == 0 && std::rename(draft_.c_str(), target_.c_str()) == 0);
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded) fail<FileError>(name_, "cannot write it: {}", std::generic_category().message(errno));
}

}  // namespace tenon::io
