// An entry is a file that is named by its key's hash. It holds a checksum, the whole key and the value, and comes into
// place by a rename. So a reader sees all of an entry or none, and can tell one that is damaged or has another key.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <vector>

#include <fmt/format.h>

#include <tenon/backend/disk_cache.hpp>

namespace tenon::backend {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMaxCacheBytes = std::uintmax_t{256} << 20;
constexpr std::size_t kDigestLength = 16;
constexpr std::string_view kEntryExtension = ".tenon-kernel";

std::string digestOf(std::string_view bytes) { return fmt::format("{:016x}", std::hash<std::string_view>()(bytes)); }

/// Empty if there is to be no cache.
fs::path chosenFolder() {
  if (const char* const given = secure_getenv("TENON_CACHE_DIR")) return given;
  if (const char* const caches = secure_getenv("XDG_CACHE_HOME"); caches != nullptr && *caches == '/')
    return fs::path(caches) / "tenon";
  const char* const home = secure_getenv("HOME");
  return home != nullptr && *home == '/' ? fs::path(home) / ".cache" / "tenon" : fs::path();
}

/// An entry is code that will run, so it must be this user's own, or the administrator's.
std::optional<std::string> readEntry(const fs::path& path, std::string_view heading) {
  struct stat status{};
  const bool isTrusted = lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                         (status.st_uid == geteuid() || status.st_uid == 0) &&
                         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  const auto size = static_cast<std::size_t>(status.st_size);
  if (!isTrusted || size < kDigestLength + heading.size() || size > kMaxCacheBytes) return std::nullopt;
  std::string entry(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(entry.data(), status.st_size)) return std::nullopt;
  const std::string_view body = std::string_view(entry).substr(kDigestLength);
  if (!entry.starts_with(digestOf(body)) || !body.starts_with(heading)) return std::nullopt;
  return std::string(body.substr(heading.size()));
}

void writeEntry(const fs::path& path, const std::string& body) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  const fs::path draft = path.parent_path() / fmt::format("draft-{:08x}{}", std::random_device()(), kEntryExtension);
  std::ofstream file(draft, std::ios::binary);
  fs::permissions(draft, fs::perms::group_write | fs::perms::others_write, fs::perm_options::remove, error);
  if (!error && file << digestOf(body) << body << std::flush) fs::rename(draft, path, error);
  fs::remove(draft, error);
}

/// Removes the oldest entries past the limit, and no other file.
void trimCache(const fs::path& folder) {
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (fs::directory_iterator file(folder, error); file != fs::directory_iterator(); file.increment(error)) {
    if (file->path().extension() == kEntryExtension) entries.emplace_back(file->last_write_time(error), file->path());
  }
  std::ranges::sort(entries, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [time, path] : entries) {
    const std::uintmax_t size = fs::file_size(path, error);
    total += error ? 0 : size;
    if (total > kMaxCacheBytes) fs::remove(path, error);
  }
}

}  // namespace

std::string cachedOnDisk(std::string_view key, const std::function<std::string()>& make) {
  const fs::path folder = chosenFolder();
  if (folder.empty()) return make();
  const std::string heading = fmt::format("\n{}\n{}", key.size(), key);
  const fs::path path = folder / fmt::format("{}{}", digestOf(key), kEntryExtension);
  if (std::optional<std::string> kept = readEntry(path, heading)) return *std::move(kept);
  std::string value = make();
  writeEntry(path, heading + value);
  trimCache(folder);
  return value;
}

}  // namespace tenon::backend
