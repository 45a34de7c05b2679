#include "speak/voice.hpp"

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace speak {

Voice::Voice(const std::filesystem::path& path) try {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open it");
  const auto json = nlohmann::json::parse(file);
  json.at("audio").at("sample_rate").get_to(sampleRate);
  speakers = json.value("num_speakers", 1);
  json.at("inference").at("noise_scale").get_to(noise);
  json.at("inference").at("length_scale").get_to(lengthScale);
  json.at("inference").at("noise_w").get_to(durationNoise);
  for (const auto& entry : json.at("phoneme_id_map").items()) entry.value().get_to(ids[entry.key()]);
} catch (const std::exception& error) {
  throw std::runtime_error(fmt::format("{}: {}", path.string(), error.what()));
}

/// The line goes between "^" and "$", with a blank, "_", between every two symbols.
std::vector<std::int64_t> Voice::idsOf(std::string_view phonemes) const {
  const std::string line = fmt::format("^{}$", phonemes);
  std::vector<std::int64_t> all;
  const auto append = [&](std::string_view text) {
    const auto found =
        std::ranges::find_if(ids, [&](const auto& id) { return !id.first.empty() && text.starts_with(id.first); });
    if (found == ids.end())
      throw std::runtime_error(fmt::format("the voice has no phoneme for the start of {:?}", text));
    all.insert(all.end(), found->second.begin(), found->second.end());
    return found->first.size();
  };
  for (std::string_view rest = line; !rest.empty();) {
    rest.remove_prefix(append(rest));
    if (!rest.empty()) append("_");
  }
  return all;
}

}  // namespace speak
