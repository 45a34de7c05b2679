#include "io/disk_file.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "core/fail.hpp"

namespace tenon::io {
namespace {

std::atomic<rlim_t> keptFiles = 0;

[[noreturn]] void throwUnreadable(const std::string& name, std::error_code error = {errno, std::generic_category()}) {
  fail<FileError>(name, "cannot read it: {}", error.message());
}

auto identityOf(const struct stat& file) {
  return std::tuple(file.st_dev, file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

}  // namespace

DiskFile::DiskFile(const std::filesystem::path& path) : name_(path.string()) {
  std::error_code error;
  path_ = absolute(path, error);
  if (error) throwUnreadable(name_, error);
  Handle file = open(status_);
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0 && keptFiles >= limit.rlim_cur / 4) return;
  kept_ = std::move(file);
  ++keptFiles;
}

DiskFile::~DiskFile() {
  if (kept_) --keptFiles;
}

void DiskFile::read(std::byte* data, std::int64_t offset, std::int64_t bytes) const {
  const Handle reopened = kept_ ? nullptr : reopen();
  const int descriptor = fileno((kept_ ? kept_ : reopened).get());
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor, data + done, static_cast<std::size_t>(bytes - done), offset + done);
    if (count == 0) fail<FileError>(name_, "the file was truncated while it was open");
    if (count < 0 && errno != EINTR) throwUnreadable(name_);
    done += std::max<ssize_t>(count, 0);
  }
}

std::shared_ptr<const std::byte> DiskFile::map(std::int64_t offset, std::int64_t bytes) const {
  const Handle reopened = kept_ ? nullptr : reopen();
  const int descriptor = fileno((kept_ ? kept_ : reopened).get());
  const std::int64_t lead = offset % sysconf(_SC_PAGESIZE);
  const auto length = static_cast<std::size_t>(lead + bytes);
  void* const start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, offset - lead);
  if (start == MAP_FAILED) throwUnreadable(name_);
  const std::shared_ptr<void> mapping(start, [length](void* pages) { munmap(pages, length); });
  struct stat now{};
  if (fstat(descriptor, &now) != 0) throwUnreadable(name_);
  if (now.st_size < offset + bytes) fail<FileError>(name_, "the file was truncated while it was open");
  return {mapping, static_cast<const std::byte*>(start) + lead};
}

DiskFile::Handle DiskFile::open(struct stat& status) const {
  std::error_code error;
  static_cast<void>(file_size(path_, error));  // Refuses a pipe, which opening would wait on.
  if (error) throwUnreadable(name_, error);
  Handle file(std::fopen(path_.c_str(), "rbe"));
  if (!file || fstat(fileno(file.get()), &status) != 0) throwUnreadable(name_);
  return file;
}

DiskFile::Handle DiskFile::reopen() const {
  struct stat now{};
  Handle file = open(now);
  if (identityOf(now) != identityOf(status_)) fail<FileError>(name_, "the file has changed since it was opened");
  return file;
}

}  // namespace tenon::io
