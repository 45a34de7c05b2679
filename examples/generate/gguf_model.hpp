#pragma once

#include <filesystem>
#include <optional>

#include <tenon/io/load.hpp>

#include "generate/checkpoint.hpp"

namespace generate {

/// A model in llama.cpp's format, which has all that a Hugging Face folder has in one file. Errors name the file.
class GgufModel {
 public:
  explicit GgufModel(const std::filesystem::path& path);

  [[nodiscard]] const tenon::Metadata& metadata() const { return file_.metadata(); }
  [[nodiscard]] const ModelInfo& info() const { return info_; }

  /// Quantised matrices stay so. Without `dtype` the rest take the embedding's or, if that is quantised, float32 on the
  /// host and float16 on a GPU.
  [[nodiscard]] WeightLoader weights(tenon::Device device, std::optional<tenon::DType> dtype) const;

 private:
  std::filesystem::path path_;
  tenon::TensorFile file_;
  ModelInfo info_;
};

}  // namespace generate
