// Tenon's side of the benchmarks. run.py sends a case as a line of JSON, and reads back its seconds, their spread, and
// the peak megabytes of its tensors.

#include <exception>
#include <iostream>
#include <vector>

#include <nlohmann/json.hpp>

#include "workloads.hpp"

namespace {

tenon::Dims dimsOf(const std::vector<std::int64_t>& values) { return {values.begin(), values.end()}; }

}  // namespace

int main() try {
  for (std::string line; std::getline(std::cin, line);) {
    const auto json = nlohmann::json::parse(line);
    tenon::setThreadCount(json.at("threads"));
    const bench::Case c{json.at("op"),
                        json.at("device").get<std::string>(),
                        tenon::dtypeNamed(json.at("dtype").get<std::string>()),
                        tenon::dtypeNamed(json.at("to").get<std::string>()),
                        dimsOf(json.at("shape")),
                        dimsOf(json.at("axes")),
                        json.at("weights"),
                        json.at("folder")};
    const auto [seconds, spread] = measure(c);
    const double megabytes = static_cast<double>(memoryStats(c.device).peakInUse) / 1e6;
    releaseCachedMemory(c.device);  // That also resets the peak.
    std::cout << seconds << ' ' << spread << ' ' << megabytes << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench: " << error.what() << '\n';
  return 1;
}
