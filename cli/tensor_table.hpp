#pragma once

#include <cstddef>
#include <map>
#include <string>

#include <tenon/io/load.hpp>

namespace tenon::cli {

/// A file's text may hold control characters, which a terminal would obey.
[[nodiscard]] std::string printable(const std::string& text);

/// The least, the greatest and the mean of what is not NaN, and the count of what is. The tensor is row-major.
[[nodiscard]] std::string figuresOf(const Tensor& tensor);

class TensorTable {
 public:
  /// Prints the heading, with columns wide enough for these.
  explicit TensorTable(const std::map<std::string, TensorInfo>& rows);

  void print(const std::string& name, const TensorInfo& info, const std::string& figures,
             std::string_view quantization = {}) const;

 private:
  void printRow(const std::string& name, std::string_view dtype, const std::string& shape,
                const std::string& rest) const;

  std::size_t nameWidth_ = 4;
  std::size_t shapeWidth_ = 5;
};

}  // namespace tenon::cli
