#include "onnx/wire.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <tenon/error.hpp>

namespace tenon::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "Fixed-width values and raw tensors are read as they lie.");

constexpr std::int64_t kWindowBytes = 64 << 10;

[[noreturn]] void throwMalformed() { throw FileError("it is truncated, or not an ONNX model"); }

}  // namespace

void WireReader::forEachField(const std::function<void(int)>& f) {
  const std::int64_t outerEnd = end_;
  if (type_ != WireType::Source) enter();
  while (position_ < end_) {
    const std::uint64_t tag = varint();
    if (tag >> 3 == 0 || tag > UINT32_MAX) throwMalformed();
    type_ = static_cast<WireType>(tag & 7);
    const std::int64_t start = position_;
    f(static_cast<int>(tag >> 3));
    if (position_ == start) skip();
  }
  end_ = outerEnd;
}

std::int64_t WireReader::integer() {
  require(WireType::Varint);
  return static_cast<std::int64_t>(varint());
}

float WireReader::float32() {
  require(WireType::Fixed32);
  float value = 0;
  take(&value, sizeof(value));
  return value;
}

std::string WireReader::text() {
  const Range bytes = range();
  std::string result(static_cast<std::size_t>(bytes.size), '\0');
  position_ = bytes.offset;
  take(result.data(), bytes.size);
  return result;
}

WireReader::Range WireReader::range() {
  const std::int64_t outerEnd = end_;
  const std::int64_t size = enter();
  position_ = std::exchange(end_, outerEnd);
  return {position_ - size, size};
}

void WireReader::require(WireType type) const {
  if (type_ != type) throwMalformed();
}

std::int64_t WireReader::enter() {
  require(WireType::Delimited);
  const std::uint64_t length = varint();
  if (std::cmp_greater(length, end_ - position_)) throwMalformed();
  end_ = position_ + static_cast<std::int64_t>(length);
  return end_ - position_;
}

void WireReader::skip() {
  std::uint64_t ignored = 0;
  switch (type_) {
    case WireType::Varint: return static_cast<void>(varint());
    case WireType::Fixed64: return take(&ignored, 8);
    case WireType::Fixed32: return take(&ignored, 4);
    default: return static_cast<void>(range());
  }
}

std::uint64_t WireReader::varint() {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    std::uint8_t byte = 0;
    take(&byte, 1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throwMalformed();
}

void WireReader::take(void* to, std::int64_t count) {
  if (count > end_ - position_) throwMalformed();
  const std::int64_t offset = std::exchange(position_, position_ + count);
  if (count == 0) return;
  if (count > kWindowBytes) return source_.read(to, offset, count);
  if (offset < windowStart_ || position_ > windowStart_ + std::ssize(window_)) {
    windowStart_ = offset;
    window_.resize(static_cast<std::size_t>(std::min(kWindowBytes, source_.size - offset)));
    source_.read(window_.data(), offset, std::ssize(window_));
  }
  std::memcpy(to, window_.data() + (offset - windowStart_), static_cast<std::size_t>(count));
}

}  // namespace tenon::onnx
