#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/options.hpp>
#include <tenon/ops/quantized_matrix.hpp>
#include <tenon/tensor.hpp>

// docs/formats.md has the formats and their limits. A file that is unreadable, malformed or incomplete throws
// FileError.
namespace tenon {

namespace io {
struct Contents;
}

enum class FileFormat { Npy, Npz, Safetensors, SafetensorsIndex, Gguf };

struct TensorInfo {
  Shape shape;
  DType dtype = DType::Float32;
};

/// An open file of named tensors, whose format is told from its first bytes. The tensor of an npy file is "arr_0".
/// Opening reads and checks the headers alone. Copies share the file, and so may threads.
class TENON_API TensorFile {
 public:
  explicit TensorFile(const std::filesystem::path& path);

  /// `bytes` must outlive the result and its copies, but not the tensors that are loaded from it.
  [[nodiscard]] static TensorFile fromMemory(std::span<const std::byte> bytes);

  [[nodiscard]] FileFormat format() const noexcept;
  [[nodiscard]] const Metadata& metadata() const noexcept;

  /// Sorted.
  [[nodiscard]] std::vector<std::string> names() const;

  /// These two throw FileError if there is no such tensor, or if Tenon lacks its dtype. The result is row-major.
  [[nodiscard]] TensorInfo info(std::string_view name) const;
  [[nodiscard]] Tensor load(std::string_view name, const LoadOptions& options = {}) const;

  /// The type of its blocks, such as "Q4_K", if it is stored quantised; `load` then gives their values. Otherwise
  /// empty.
  [[nodiscard]] std::string_view quantization(std::string_view name) const;

  /// Such a matrix with the same values, in about as many bytes. Throws FileError for any other tensor.
  [[nodiscard]] QuantizedMatrix loadQuantized(std::string_view name, Device device = {}) const;

  [[nodiscard]] std::map<std::string, Tensor> loadAll(const LoadOptions& options = {}) const;

 private:
  TensorFile() = default;

  std::shared_ptr<const io::Contents> contents_;
};

/// The tensor of a file that holds just one.
[[nodiscard]] TENON_API Tensor load(const std::filesystem::path& path, const LoadOptions& options = {});

/// From nothing but little-endian values of `stored`, in row-major order. If the size is not the shape's, the error
/// gives both.
[[nodiscard]] TENON_API Tensor loadRaw(const std::filesystem::path& path, const Shape& shape, DType stored,
                                       const LoadOptions& options = {});
[[nodiscard]] TENON_API Tensor loadRaw(std::span<const std::byte> bytes, const Shape& shape, DType stored,
                                       const LoadOptions& options = {});

}  // namespace tenon
