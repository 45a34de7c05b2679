#include <tenon/format.hpp>
#include <tenon/tenon.hpp>

#include "commands.hpp"
#include "progress.hpp"
#include "tensor_table.hpp"

namespace tenon::cli {

bool show(const std::filesystem::path& path) {
  const TensorFile file(path);
  std::map<std::string, TensorInfo> loadable;
  std::int64_t total = 0;
  for (const std::string& name : file.names()) {
    try {
      total += bytesOf(loadable.emplace(name, file.info(name)).first->second);
    } catch (const FileError& error) {
      fmt::print(stderr, "tenon: {}\n", printable(error.what()));
    }
  }

  const TensorTable table(loadable);
  Meter meter(total);
  for (const auto& [name, info] : loadable) {
    const std::string figures = figuresOf(file.load(name, {.device = "cpu", .progress = meter.callback()}));
    meter.clear();
    table.print(name, info, figures, file.quantization(name));
  }
  for (const auto& [key, value] : file.metadata()) {
    constexpr std::size_t kLongest = 200;  // A vocabulary takes megabytes.
    const bool isCut = file.format() == FileFormat::Gguf && value.size() > kLongest;
    fmt::print("metadata: {} = {}\n", printable(key),
               printable(isCut ? fmt::format("{:.{}}... ({} bytes)", value, kLongest, value.size()) : value));
  }
  return loadable.size() == file.names().size();
}

}  // namespace tenon::cli
