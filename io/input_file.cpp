#include "io/input_file.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>

#include <tenon/backend/parallel.hpp>

#include "io/disk_file.hpp"

namespace tenon::io {

static_assert(std::endian::native == std::endian::little);

std::optional<std::int64_t> byteCount(const Shape& shape, DType dtype) {
  std::int64_t bound = itemSize(dtype);
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bound, std::max<std::int64_t>(extent, 1), &bound)) return std::nullopt;
  }
  return shape.product() * itemSize(dtype);
}

InputFile::InputFile(const std::filesystem::path& path) : name_(path.string()) {
  const auto file = std::make_shared<const DiskFile>(path);
  size_ = file->size();
  reader_ = std::bind_front(&DiskFile::read, file);
  mapper_ = std::bind_front(&DiskFile::map, file);
}

InputFile::InputFile(std::span<const std::byte> bytes)
    : name_("the file in memory"),
      size_(std::ssize(bytes)),
      reader_([bytes](std::byte* data, std::int64_t offset, std::int64_t count) {
        std::copy_n(bytes.begin() + offset, count, data);
      }),
      mapper_([bytes](std::int64_t offset, std::int64_t /*count*/) {
        return std::shared_ptr<const std::byte>(std::shared_ptr<void>(), bytes.data() + offset);
      }) {}

InputFile::InputFile(std::string name, std::int64_t size, Reader reader)
    : name_(std::move(name)), size_(size), reader_(std::move(reader)), isSequential_(true) {}

void InputFile::require(std::int64_t offset, std::uint64_t bytes, std::string_view what) const {
  if (offset > size_ || std::cmp_greater(bytes, size_ - offset)) {
    refuse("the file is truncated: {} takes {} bytes from byte {}, and the file has {}", what, bytes, offset, size_);
  }
}

void InputFile::read(void* data, std::int64_t offset, std::int64_t bytes) const {
  const auto readPart = [&](std::int64_t begin, std::int64_t end) {
    reader_(static_cast<std::byte*>(data) + begin, offset + begin, end - begin);
  };
  isSequential_ ? readPart(0, bytes) : backend::parallelFor(bytes, 1 << 19, readPart);
}

std::string InputFile::text(std::int64_t offset, std::int64_t bytes, std::string_view what) const {
  require(offset, static_cast<std::uint64_t>(bytes), what);
  std::string result(static_cast<std::size_t>(bytes), '\0');
  read(result.data(), offset, bytes);
  return result;
}

std::uint64_t InputFile::number(std::int64_t offset, std::int64_t bytes, std::string_view what) const {
  require(offset, static_cast<std::uint64_t>(bytes), what);
  std::uint64_t value = 0;
  read(&value, offset, bytes);
  return value;
}

}  // namespace tenon::io
