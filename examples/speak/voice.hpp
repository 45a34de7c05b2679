#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace speak {

/// What the JSON file beside a Piper model says of it.
struct Voice {
  /// Throws std::runtime_error.
  explicit Voice(const std::filesystem::path& path);

  /// The model's input for a line of phonemes in UTF-8. Throws std::runtime_error for one that the voice lacks.
  [[nodiscard]] std::vector<std::int64_t> idsOf(std::string_view phonemes) const;

  int sampleRate = 0;
  std::int64_t speakers = 1;
  float noise = 0;
  float lengthScale = 1;
  float durationNoise = 0;
  std::map<std::string, std::vector<std::int64_t>, std::less<>> ids;
};

}  // namespace speak
