#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <random>

#include <tenon/backend/disk_cache.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

/// A cache in a folder of its own, which counts what it has to make.
struct FreshCache {
  FreshCache() { useFolder(folder); }
  ~FreshCache() {
    useFolder("");
    std::error_code ignored;
    fs::remove_all(root, ignored);
  }
  FreshCache(const FreshCache&) = delete;
  FreshCache& operator=(const FreshCache&) = delete;

  static void useFolder(const fs::path& path) {
    setenv("TENON_CACHE_DIR", path.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  }

  std::string get(const std::string& key) {
    return backend::cachedOnDisk(key, [&] { return ++made, valueOf(key); });
  }
  static std::string valueOf(const std::string& key) { return std::string("\0code of ", 9) + key; }
  [[nodiscard]] fs::path onlyEntry() const { return fs::directory_iterator(folder)->path(); }

  fs::path root = fs::temp_directory_path() / std::to_string(std::random_device()());
  fs::path folder = root / "not" / "there";
  std::atomic<int> made = 0;
};

TEST_CASE_METHOD(FreshCache, "the disk cache makes a value once for each key") {
  for (const char* key : {"a", "b", "a", "b", ""}) CHECK(get(key) == valueOf(key));
  CHECK(made == 3);
}

TEST_CASE_METHOD(FreshCache, "an entry that is damaged, or that others could have written, is made again") {
  get("key");
  const fs::path entry = onlyEntry();
  const auto size = static_cast<std::int64_t>(fs::file_size(entry));
  const std::vector<std::function<void()>> harms{
      [&] { fs::resize_file(entry, size - 1); },
      [&] { fs::resize_file(entry, 0); },
      [&] { std::fstream(entry, std::ios::in | std::ios::out).seekp(size - 2) << '?'; },
      [&] { fs::permissions(entry, fs::perms::others_write, fs::perm_options::add); },
  };
  for (int count = 1; const auto& harm : harms) {
    harm();
    CHECK(get("key") == valueOf("key"));
    CHECK(get("key") == valueOf("key"));
    CHECK(made == ++count);
  }
}

TEST_CASE_METHOD(FreshCache, "a disk cache that cannot be written, or is off, only costs time") {
  fs::create_directories(root);
  std::ofstream(root / "file") << "in the way";
  for (const fs::path& place : {root / "file" / "cache", fs::path()}) {
    useFolder(place);
    CHECK(get("key") == valueOf("key"));
    CHECK(get("key") == valueOf("key"));
  }
  CHECK(made == 4);
}

TEST_CASE_METHOD(FreshCache, "writers of one entry at once leave it whole, and nothing else") {
  std::vector<std::future<bool>> writers(8);
  for (auto& writer : writers) writer = std::async(std::launch::async, [&] { return get("key") == valueOf("key"); });
  for (auto& writer : writers) CHECK(writer.get());
  made = 0;
  CHECK(get("key") == valueOf("key"));
  CHECK(made == 0);
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 1);
}

TEST_CASE_METHOD(FreshCache, "past its limit the disk cache drops its oldest entries, and no other file") {
  get("old");
  const fs::path old = onlyEntry();
  std::ofstream(folder / "notes.txt") << "the user's own";
  for (const fs::path& file : {old, folder / "notes.txt"}) {
    fs::resize_file(file, 256 << 20);
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  get("new");
  get("new");
  CHECK(made == 2);
  CHECK(!fs::exists(old));
  CHECK(fs::exists(folder / "notes.txt"));
}

}  // namespace
}  // namespace tenon::test
