#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace generate {

using Json = nlohmann::json;

/// Gives what `read` gives. Any error gets the file's name, unless it has that.
template <class Read>
auto naming(const std::filesystem::path& path, const Read& read) try {
  return read();
} catch (const std::exception& error) {
  if (std::string_view(error.what()).starts_with(path.string())) throw;
  throw std::runtime_error(fmt::format("{}: {}", path.string(), error.what()));
}

/// The same for what `read` makes of the file's contents.
template <class Read>
auto readJson(const std::filesystem::path& path, const Read& read) {
  return naming(path, [&] {
    std::ifstream file(path);
    if (!file) throw std::runtime_error("cannot open it");
    return read(Json::parse(file));
  });
}

/// Hugging Face's files write an absent value either way: by leaving the key out, or as null.
inline bool has(const Json& object, const char* key) { return object.contains(key) && !object[key].is_null(); }

/// Throws std::runtime_error, with the key, if the value is absent or of another type.
template <class T>
T field(const Json& object, const char* key) {
  if (!has(object, key)) throw std::runtime_error(fmt::format("{} is missing", key));
  try {
    return object[key].get<T>();
  } catch (const Json::type_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", key, error.what()));
  }
}

template <class T>
T field(const Json& object, const char* key, const T& otherwise) {
  return has(object, key) ? field<T>(object, key) : otherwise;
}

/// A number from 1 to the greatest 32-bit one.
inline std::int64_t extent(const Json& json, const char* key, std::optional<std::int64_t> otherwise = std::nullopt) {
  const std::int64_t value = otherwise ? field(json, key, *otherwise) : field<std::int64_t>(json, key);
  if (value < 1 || value > INT32_MAX) throw std::runtime_error(fmt::format("{} cannot be {}", key, value));
  return value;
}

/// The steps of one stage of a tokenizer, which is absent, a single step, or a Sequence that lists them under `list`.
inline std::vector<Json> stepsOf(const Json& tokenizer, const char* stage, const char* list) {
  if (!has(tokenizer, stage)) return {};
  if (field<std::string>(tokenizer[stage], "type") == "Sequence")
    return field<std::vector<Json>>(tokenizer[stage], list);
  return std::vector<Json>(1, tokenizer[stage]);
}

[[noreturn]] inline void unsupported(const std::string& what) { throw std::runtime_error(what + " is not supported"); }

}  // namespace generate
