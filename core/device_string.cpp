#include "core/device_string.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "core/fail.hpp"
#include "registry/loader.hpp"

namespace tenon::detail {
namespace {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

DeviceRequest parseOne(std::string_view item, std::string_view whole) {
  const std::size_t colon = item.find(':');
  DeviceRequest request{std::string(trim(item.substr(0, colon)))};
  for (char& c : request.backend) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  bool valid = registry::isBackendName(request.backend);
  if (colon != std::string_view::npos) {
    const std::string_view digits = trim(item.substr(colon + 1));
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), request.index);
    valid = valid && error == std::errc{} && end == digits.end() && request.index >= 0 && request.backend != "auto";
  }
  if (!valid) {
    fail<DeviceError>("Device", "'{}' is not a device; write a name, name:index, a list such as cuda,cpu, or auto",
                      whole);
  }
  return request;
}

}  // namespace

std::vector<DeviceRequest> parseDevices(std::string_view text) {
  std::vector<DeviceRequest> requests;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    DeviceRequest request = parseOne(text.substr(begin, end - begin), text);
    if (request.backend == "auto") {
      requests.insert(requests.end(), {{"cuda"}, {"cpu"}});
    } else {
      requests.push_back(std::move(request));
    }
    begin = end + 1;
  }
  return requests;
}

std::string_view defaultDeviceString() {
  const char* text = std::getenv("TENON_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr || trim(text).empty() ? "cpu" : text;
}

}  // namespace tenon::detail
