// Sharded safetensors: a JSON index whose "weight_map" gives each tensor's file.

#include <regex.h>

#include <algorithm>
#include <memory>
#include <random>
#include <set>
#include <utility>

#include "io/formats.hpp"
#include "io/json.hpp"
#include "io/output_file.hpp"

namespace tenon::io {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> readMap(const InputFile& index) {
  if (std::cmp_greater(index.size(), kLongestJson)) {
    index.refuse("as an index it has {} bytes, and the limit is {}", index.size(), kLongestJson);
  }
  const Json json = parseJson(index, index.text(0, index.size(), "the index"), "the index");
  try {
    return json.at("weight_map");
  } catch (const Json::exception&) {
    index.refuse("it is JSON, but not an index of shards, which has a weight_map from tensors to files");
  }
}

std::vector<Tensors> shareOut(const Tensors& tensors, std::int64_t most) {
  std::vector<Tensors> shards(1);
  for (std::int64_t filled = 0; const auto& [name, tensor] : tensors) {
    if (!shards.back().empty() && bytesOf(tensor.info) > most - filled) shards.emplace_back(), filled = 0;
    shards.back().emplace(name, tensor);
    filled += bytesOf(tensor.info);
  }
  return shards;
}

/// Names that no file has, so that the old index stays whole until the new one replaces it.
std::vector<std::string> freshNames(const fs::path& folder, const std::string& stem, std::size_t count) {
  for (std::string tag;; tag = fmt::format("-{:08x}", std::random_device()())) {
    std::vector<std::string> names;
    for (std::size_t i = 1; i <= count; ++i)
      names.push_back(fmt::format("{}{}-{:05}-of-{:05}.safetensors", stem, tag, i, count));
    std::error_code ignored;
    if (std::ranges::none_of(names,
                             [&](const auto& name) { return exists(fs::symlink_status(folder / name, ignored)); }))
      return names;
  }
}

/// The shards that an older index has to itself: those named as `freshNames` would. Others may serve another index.
std::set<std::string> ownShardsOf(const fs::path& index, const std::string& stem) try {
  regex_t ending;  // The C library's, since std::regex would add 100 KB to a static program.
  if (regcomp(&ending, R"(^(-[0-9a-f]{8})?-[0-9]{5,9}-of-[0-9]{5,9}\.safetensors$)", REG_EXTENDED | REG_NOSUB) != 0)
    throw std::bad_alloc();
  const std::unique_ptr<regex_t, decltype(&regfree)> freeing(&ending, regfree);
  std::set<std::string> names;
  for (const auto& [tensor, name] : readMap(InputFile(index))) {
    if (name.starts_with(stem) && regexec(&ending, name.c_str() + stem.size(), 0, nullptr, 0) == 0) names.insert(name);
  }
  return names;
} catch (const FileError&) {
  return {};
}

void removeAll(const fs::path& folder, const std::set<std::string>& names) {
  std::error_code ignored;
  for (const std::string& name : names) fs::remove(folder / name, ignored);
}

}  // namespace

Contents readShards(const InputFile& index, const fs::path& folder) {
  Contents contents{FileFormat::SafetensorsIndex, index.name()};
  std::map<std::string, Contents> shards;
  for (const auto& [name, file] : readMap(index)) {
    if (!shards.contains(file)) {
      const fs::path path = fs::path(file).lexically_normal();
      if (path.empty() || path.is_absolute() || *path.begin() == "..")
        index.refuse("its shard '{}' is outside its folder", file);
      const InputFile input(folder / path);
      if (formatOf(input) != FileFormat::Safetensors) input.refuse("it is not a safetensors file");
      contents.metadata.merge(shards.emplace(file, readSafetensors(input)).first->second.metadata);
    }
    auto tensor = shards.at(file).tensors.extract(name);
    if (!tensor) index.refuse("it puts '{}' in {}, which has no such tensor", name, file);
    contents.tensors.insert(std::move(tensor));
  }
  return contents;
}

void writeShards(const fs::path& index, const Tensors& tensors, const SaveOptions& options) {
  if (options.shardBytes < 1) fail<ValueError>("save", "shardBytes is {}; it must be 1 or more", options.shardBytes);
  const fs::path folder = index.parent_path();
  std::string stem = index.filename();
  stem.resize(stem.size() - kIndexEnding.size());
  const std::vector<Tensors> shards = shareOut(tensors, options.shardBytes);
  const std::vector<std::string> names = freshNames(folder, stem, shards.size());
  const std::set<std::string> fresh(names.begin(), names.end());
  std::set<std::string> stale = ownShardsOf(index, stem);
  std::erase_if(stale, [&](const std::string& name) { return fresh.contains(name); });

  OutputFile file(index);
  try {
    Json map = Json::object();
    std::int64_t total = 0;
    for (std::size_t i = 0; i < shards.size() && !tensors.empty(); ++i) {
      writeSafetensors(folder / names[i], shards[i], options);
      for (const auto& [name, tensor] : shards[i]) map[name] = names[i], total += bytesOf(tensor.info);
    }
    file.write(formatJson({{"metadata", {{"total_size", total}}}, {"weight_map", map}}, 2));
    file.commit();
  } catch (...) {
    removeAll(folder, fresh);
    throw;
  }
  removeAll(folder, stale);
}

}  // namespace tenon::io
