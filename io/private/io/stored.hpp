#pragma once

#include <tenon/io/load.hpp>

#include "io/input_file.hpp"

namespace tenon::io {

struct BlockType;

/// A tensor as it lies in a file, which is known to be long enough.
struct Stored {
  InputFile file;
  std::int64_t offset = 0;
  TensorInfo info{};
  bool bigEndian = false;
  bool columnMajor = false;
  const BlockType* blocks = nullptr;  ///< Unless it is plain values.

  [[nodiscard]] Tensor load(const LoadOptions& options) const;
};

}  // namespace tenon::io
