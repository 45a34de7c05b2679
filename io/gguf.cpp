// A GGUF file is a header of typed values and of tensors' names, shapes, types and offsets, and then their data.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include <tenon/format.hpp>

#include "io/formats.hpp"
#include "io/gguf_blocks.hpp"
#include "io/json.hpp"

namespace tenon::io {
namespace {

constexpr std::int64_t kLongestGgufHeader = 100'000'000;
constexpr std::uint64_t kMaxGgufEntries = 100'000;
constexpr std::uint32_t kMaxGgufRank = 4;

/// Reads the header from front to back, and no more of the file than it takes.
class HeaderReader {
 public:
  explicit HeaderReader(const InputFile& file) : file_(file) {}

  [[nodiscard]] std::int64_t position() const { return position_; }

  /// They last until the next call.
  std::string_view bytes(std::uint64_t count) {
    require(count);
    const std::int64_t end = position_ + static_cast<std::int64_t>(count);
    if (const std::int64_t held = std::ssize(buffer_); end > held)
      buffer_ += file_.text(held, std::min(end + (1 << 16), file_.size()) - held, "the header");
    return std::string_view(buffer_).substr(std::exchange(position_, end), count);
  }

  template <class T>
  T number() {
    T value;
    bytes(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  /// Bytes that are not UTF-8 become U+FFFD.
  std::string jsonString() {
    return Json(bytes(number<std::uint64_t>())).dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  std::string string() { return Json::parse(jsonString()).get<std::string>(); }

  /// A string as it is, and anything else as JSON.
  std::string value() {
    const auto type = number<std::uint32_t>();
    if (type == kString) return string();
    std::string text;
    appendJson(text, type, 0);
    return text;
  }

 private:
  static constexpr std::uint32_t kString = 8;

  void require(std::uint64_t count) const {
    file_.require(position_, count, "the header");
    if (std::cmp_greater(count, kLongestGgufHeader - position_))
      file_.refuse("its header is longer than the limit of {} bytes", kLongestGgufHeader);
  }

  void appendJson(std::string& text, std::uint32_t type, int depth) {
    const auto append = [&]<class T>(T value) {
      text += std::isfinite(static_cast<double>(value)) ? fmt::to_string(value) : "null";
    };
    switch (type) {
      case 0: return append(number<std::uint8_t>());
      case 1: return append(number<std::int8_t>());
      case 2: return append(number<std::uint16_t>());
      case 3: return append(number<std::int16_t>());
      case 4: return append(number<std::uint32_t>());
      case 5: return append(number<std::int32_t>());
      case 6: return append(number<float>());
      case 7: return append(number<std::uint8_t>() != 0);
      case kString: text += jsonString(); return;
      case 9: return appendArray(text, depth + 1);
      case 10: return append(number<std::uint64_t>());
      case 11: return append(number<std::int64_t>());
      case 12: return append(number<double>());
      default: file_.refuse("a value before byte {} has the type {}, which GGUF does not have", position_, type);
    }
  }

  void appendArray(std::string& text, int depth) {
    if (depth > 8) file_.refuse("its metadata is nested too deeply");
    const auto type = number<std::uint32_t>();
    const auto count = number<std::uint64_t>();
    require(count);  // An item takes a byte at least.
    text += '[';
    for (std::uint64_t i = 0; i < count; ++i) {
      if (i > 0) text += ',';
      appendJson(text, type, depth);
    }
    text += ']';
  }

  const InputFile& file_;
  std::string buffer_;
  std::int64_t position_ = 0;
};

std::string nameOfUnreadType(std::uint32_t number) {
  static const std::map<std::uint32_t, const char*> kNames{
      {7, "Q5_1"},    {9, "Q8_1"},     {10, "Q2_K"},  {11, "Q3_K"},   {15, "Q8_K"},  {16, "IQ2_XXS"},
      {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"}, {22, "IQ2_S"},
      {23, "IQ4_XS"}, {24, "I8"},      {25, "I16"},   {26, "I32"},    {27, "I64"},   {28, "F64"},
      {29, "IQ1_M"},  {34, "TQ1_0"},   {35, "TQ2_0"}, {39, "MXFP4"},  {40, "NVFP4"}, {41, "Q1_0"}};
  const auto found = kNames.find(number);
  return found != kNames.end() ? found->second : std::to_string(number);
}

struct GgufTensor {
  std::string name;
  Shape shape{};
  std::uint32_t type = 0;
  std::uint64_t offset = 0;  ///< From the start of the data.

  GgufTensor(HeaderReader& header, const InputFile& file) : name(header.string()) {
    const auto rank = header.number<std::uint32_t>();
    if (rank > kMaxGgufRank) file.refuse("the tensor '{}' has {} axes, and the limit is {}", name, rank, kMaxGgufRank);
    for (std::uint32_t axis = 0; axis < rank; ++axis)
      shape.insert(0, header.number<std::int64_t>());  // Innermost first.
    if (!byteCount(shape, DType::Float32)) file.refuse("the tensor '{}' cannot have the shape {}", name, shape);
    type = header.number<std::uint32_t>();
    offset = header.number<std::uint64_t>();
  }

  /// With the bytes that it takes. Absent if Tenon does not read its type.
  [[nodiscard]] std::optional<std::pair<Stored, std::int64_t>> locate(const InputFile& file, std::int64_t start) const {
    const BlockType* const blocks = findBlockType(type);
    if (blocks == nullptr && type != 0 && type != 1 && type != 30) return std::nullopt;
    const TensorInfo info{shape, type == 1 ? DType::Float16 : type == 30 ? DType::BFloat16 : DType::Float32};
    if (blocks != nullptr && (shape.empty() || shape[-1] % blocks->values != 0))
      file.refuse("the tensor '{}' is {}, and rows of {} are multiples of {}", name, shape, blocks->name,
                  blocks->values);
    const std::int64_t bytes = blocks != nullptr ? shape.product() / blocks->values * blocks->bytes : bytesOf(info);
    file.require(start, offset, fmt::format("what lies before the tensor '{}'", name));
    const std::int64_t first = start + static_cast<std::int64_t>(offset);
    file.require(first, bytes, fmt::format("the tensor '{}'", name));
    return std::pair(Stored{.file = file, .offset = first, .info = info, .blocks = blocks}, bytes);
  }
};

std::int64_t alignmentOf(const InputFile& file, const Metadata& metadata) {
  const auto given = metadata.find("general.alignment");
  for (std::int64_t alignment = 1; given != metadata.end() && alignment <= 1 << 30; alignment *= 2) {
    if (given->second == std::to_string(alignment)) return alignment;
  }
  if (given != metadata.end()) file.refuse("its general.alignment is {:.40}, which is no power of two", given->second);
  return 32;
}

}  // namespace

Contents readGguf(const InputFile& file) {
  HeaderReader header(file);
  header.bytes(4);
  const auto version = header.number<std::uint32_t>();
  if (version != 0 && version % (1 << 24) == 0)
    file.refuse("it is a big-endian GGUF file; convert it with gguf-convert-endian");
  if (version != 2 && version != 3) file.refuse("it is GGUF of version {}, and Tenon reads 2 and 3", version);
  const auto tensorCount = header.number<std::uint64_t>();
  const auto keyCount = header.number<std::uint64_t>();
  if (std::max(tensorCount, keyCount) > kMaxGgufEntries)
    file.refuse("it has {} tensors and {} keys, and the limit of each is {}", tensorCount, keyCount, kMaxGgufEntries);

  Contents contents{FileFormat::Gguf, file.name()};
  for (std::uint64_t i = 0; i < keyCount; ++i) {
    const std::string key = header.string();
    if (!contents.metadata.emplace(key, header.value()).second) file.refuse("the key '{}' occurs twice", key);
  }
  std::vector<GgufTensor> tensors;
  while (tensors.size() < tensorCount) tensors.emplace_back(header, file);
  std::ranges::stable_sort(tensors, {}, &GgufTensor::offset);

  const std::int64_t alignment = alignmentOf(file, contents.metadata);
  const std::int64_t start = backend::ceilDiv(header.position(), alignment) * alignment;
  std::int64_t taken = start;
  for (const GgufTensor& tensor : tensors) {
    auto& entry = contents.tensors[tensor.name];
    if (entry) file.refuse("the name '{}' occurs twice", tensor.name);
    if (tensor.offset % alignment != 0)
      file.refuse("the tensor '{}' is at {}, which is no multiple of {}", tensor.name, tensor.offset, alignment);
    const auto found = tensor.locate(file, start);
    if (!found) {
      entry = [file, name = tensor.name, type = tensor.type]() -> Stored {
        file.refuse(
            "the tensor '{}' has the type {}; Tenon reads F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q4_K, Q5_K and Q6_K",
            name, nameOfUnreadType(type));
      };
      continue;
    }
    const auto& [stored, bytes] = *found;
    if (bytes > 0 && stored.offset < std::exchange(taken, stored.offset + bytes))
      file.refuse("the tensor '{}' overlaps the one before it", tensor.name);
    entry = [stored] { return stored; };
  }
  return contents;
}

}  // namespace tenon::io
