#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <tenon/onnx.hpp>

/// The subcommands of `tenon`. A failure throws.
namespace tenon::cli {

void listBackends(bool asJson);

/// False if some tensor could not be loaded.
[[nodiscard]] bool show(const std::filesystem::path& path);

/// Whether Tenon can run it.
bool showModel(const std::filesystem::path& path);

struct ModelRun {
  std::filesystem::path model;
  std::string device = "cpu";
  onnx::ModelOptions options;
  std::vector<std::string> inputs;  ///< Each is NAME=FILE.
  std::filesystem::path inputsFile;
  std::vector<std::string> shapes;  ///< Each is INPUT=EXTENTS or DIMENSION=EXTENT.
  bool drawsInputs = false;
  std::filesystem::path output;
  int repeats = 0;
  bool profiles = false;
  bool compares = false;
};

/// False if it compares, and finds a difference.
[[nodiscard]] bool runModel(const ModelRun& job);

struct Conversion {
  std::filesystem::path input;
  std::filesystem::path output;
  std::string device = "cpu";
  std::optional<DType> dtype;
  bool floatsOnly = false;
  bool compress = false;
  std::int64_t shardBytes = 0;
};

void convert(const Conversion& conversion);

/// Replaces this process with the conformance suite.
[[noreturn]] void conform(const std::string& device, bool large, bool strict, bool exact);

}  // namespace tenon::cli
