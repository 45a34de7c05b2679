#include <nlohmann/json.hpp>

#include <tenon/backends.hpp>
#include <tenon/format.hpp>

#include "commands.hpp"

namespace tenon::cli {
namespace {

using Json = nlohmann::ordered_json;

struct Listing {
  std::string name;
  BackendInfo info{};
  std::string problem{};  // Empty if it is usable.
};

Listing inspect(const std::string& name) try {
  return {.name = name, .info = backendInfo(name)};
} catch (const std::exception& error) {
  return {.name = name, .problem = error.what()};
}

Json toJson(const Listing& backend) {
  Json json{{"name", backend.name},
            {"usable", backend.problem.empty()},
            {"devices", Json::array()},
            {"dtypes", Json::array()},
            {"libraries", Json::object()}};
  for (const auto& [name, description, memory] : backend.info.devices) {
    json["devices"].push_back({{"name", name}, {"description", description}, {"memory", memory}});
  }
  for (const DType dtype : backend.info.dtypes) json["dtypes"].push_back(toString(dtype));
  for (const auto& [name, version] : backend.info.libraries) json["libraries"][name] = version;
  if (!backend.problem.empty()) json["reason"] = backend.problem;
  return json;
}

void print(const Listing& backend) {
  const auto line = [](std::string_view label, const auto& text) { fmt::print("  {:<11} {}\n", label, text); };
  fmt::print("{}\n", backend.name);
  if (!backend.problem.empty()) return line("unusable", backend.problem);
  for (const auto& [name, description, memory] : backend.info.devices) {
    line(name,
         memory == 0 ? description : fmt::format("{}, {:.1f} GiB", description, static_cast<double>(memory) / 0x1p30));
  }
  line("dtypes", fmt::format("{}", fmt::join(backend.info.dtypes, " ")));
  for (const auto& [name, version] : backend.info.libraries) line("library", fmt::format("{} {}", name, version));
}

}  // namespace

void listBackends(bool asJson) {
  Json backends = Json::array();
  for (const std::string& name : backendNames()) {
    asJson ? backends.push_back(toJson(inspect(name))) : print(inspect(name));
  }
  // A reason may quote a path, which need not be UTF-8.
  if (asJson) fmt::print("{}\n", backends.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace tenon::cli
