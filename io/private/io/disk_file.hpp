#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

namespace tenon::io {

/// A regular file, for threads to read at once. It stays open, and so outlives being replaced or deleted, as long as
/// all such files take no more than a quarter of the process's descriptors. Past that, each read opens it anew.
class DiskFile {
 public:
  /// This, `read` and `map` throw FileError.
  explicit DiskFile(const std::filesystem::path& path);
  ~DiskFile();
  DiskFile(const DiskFile&) = delete;
  DiskFile& operator=(const DiskFile&) = delete;

  [[nodiscard]] std::int64_t size() const noexcept { return status_.st_size; }
  void read(std::byte* data, std::int64_t offset, std::int64_t bytes) const;

  /// Hold it briefly: the process gets SIGBUS if it reads what has been cut off the file since this call.
  [[nodiscard]] std::shared_ptr<const std::byte> map(std::int64_t offset, std::int64_t bytes) const;

 private:
  struct CloseDiskFile {
    void operator()(std::FILE* file) const noexcept { static_cast<void>(std::fclose(file)); }
  };
  using Handle = std::unique_ptr<std::FILE, CloseDiskFile>;

  [[nodiscard]] Handle open(struct stat& status) const;
  [[nodiscard]] Handle reopen() const;

  std::string name_;
  std::filesystem::path path_;  // Absolute, since the working directory may change.
  struct stat status_{};
  Handle kept_;
};

}  // namespace tenon::io
