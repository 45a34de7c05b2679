#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <tenon/io/options.hpp>
#include <tenon/tensor.hpp>

namespace tenon::io {

/// A file that takes its name only once it is complete.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Where the next write goes.
  void seek(std::int64_t offset);

  void write(std::string_view bytes);
  /// In row-major order.
  void write(const Tensor& tensor, const Progress& progress);

  void commit();

 private:
  struct CloseOutputFile {
    void operator()(std::FILE* file) const noexcept { static_cast<void>(std::fclose(file)); }
  };

  void check(bool succeeded) const;

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
  std::unique_ptr<std::FILE, CloseOutputFile> file_;
};

}  // namespace tenon::io
