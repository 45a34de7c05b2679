#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <tenon/tensor.hpp>

#include "core/fail.hpp"

namespace tenon::io {

/// The bytes that such a tensor takes, unless the shape is one that no tensor can have.
[[nodiscard]] std::optional<std::int64_t> byteCount(const Shape& shape, DType dtype);

/// Bytes of a known size: a regular file, memory, or a member of an archive. Copies share them. Its errors name it.
class InputFile {
 public:
  using Reader = std::function<void(std::byte* data, std::int64_t offset, std::int64_t bytes)>;

  /// Threads may read these two at once.
  explicit InputFile(const std::filesystem::path& path);
  explicit InputFile(std::span<const std::byte> bytes);

  /// For bytes that come in order.
  InputFile(std::string name, std::int64_t size, Reader reader);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  [[nodiscard]] bool isSequential() const noexcept { return isSequential_; }

  /// Throws unless the file reaches as far as `bytes` from `offset`.
  void require(std::int64_t offset, std::uint64_t bytes, std::string_view what) const;

  /// The range must be within the file. A large one is shared out among threads where that is possible.
  void read(void* data, std::int64_t offset, std::int64_t bytes) const;

  /// The same bytes where they lie: those of a file are mapped while the result lives. Not for a sequential one.
  [[nodiscard]] std::shared_ptr<const std::byte> map(std::int64_t offset, std::int64_t bytes) const {
    return mapper_(offset, bytes);
  }

  [[nodiscard]] std::string text(std::int64_t offset, std::int64_t bytes, std::string_view what) const;

  /// A little-endian unsigned number of up to 8 bytes.
  [[nodiscard]] std::uint64_t number(std::int64_t offset, std::int64_t bytes, std::string_view what) const;

  template <class... Values>
  [[noreturn]] void refuse(fmt::format_string<const Values&...> fault, const Values&... values) const {
    fail<FileError>(name_, fault, values...);
  }

 private:
  std::string name_;
  std::int64_t size_ = 0;
  Reader reader_;
  std::function<std::shared_ptr<const std::byte>(std::int64_t, std::int64_t)> mapper_;
  bool isSequential_ = false;
};

}  // namespace tenon::io
