#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

namespace tenon::onnx {

/// A file, or memory.
struct ByteSource {
  std::int64_t size;
  std::function<void(void* to, std::int64_t offset, std::int64_t count)> read;  ///< Throws FileError.
};

/// Reads the wire format of Protocol Buffers from front to back, through a small window. So a weight costs nothing
/// until it is wanted, and is then read straight into its tensor. Anything malformed throws FileError.
class WireReader {
 public:
  struct Range {
    std::int64_t offset;
    std::int64_t size;
  };

  explicit WireReader(const ByteSource& source) : source_(source), end_(source.size) {}

  /// Calls `f(number)` for each field of the message at hand, which at first is the whole source. `f` may read the
  /// field by one of the calls below; if it does not, the field is passed over.
  void forEachField(const std::function<void(int)>& f);

  [[nodiscard]] std::int64_t integer();
  [[nodiscard]] float float32();
  [[nodiscard]] std::string text();
  /// Where the field's bytes are. It passes over them.
  [[nodiscard]] Range range();

  [[nodiscard]] bool isDelimited() const { return type_ == WireType::Delimited; }

  /// Adds the value of a repeated field, or all of them if it is packed.
  template <class T>
  void appendTo(std::vector<T>& values) {
    constexpr WireType kType = std::is_integral_v<T> ? WireType::Varint
                               : sizeof(T) == 4      ? WireType::Fixed32
                                                     : WireType::Fixed64;
    const bool isPacked = isDelimited();
    const std::int64_t outerEnd = end_;
    isPacked ? static_cast<void>(enter()) : require(kType);
    for (bool isFirst = true; isPacked ? position_ < end_ : isFirst; isFirst = false) {
      if constexpr (std::is_integral_v<T>) {
        values.push_back(static_cast<T>(varint()));
      } else {
        take(&values.emplace_back(), sizeof(T));
      }
    }
    end_ = outerEnd;
  }

 private:
  enum class WireType { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5, Source = 8 };

  void require(WireType type) const;
  /// Narrows the reader to a delimited field, and gives its length.
  std::int64_t enter();
  void skip();
  std::uint64_t varint();
  void take(void* to, std::int64_t count);

  const ByteSource& source_;
  std::int64_t position_ = 0;
  std::int64_t end_;  // Of the message at hand.
  WireType type_ = WireType::Source;
  std::vector<std::byte> window_;
  std::int64_t windowStart_ = 0;
};

}  // namespace tenon::onnx
