#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>

#include <tenon/access.hpp>
#include <tenon/backend/copy.hpp>

#include "onnx/fail.hpp"
#include "onnx/file.hpp"
#include "onnx/value.hpp"

namespace tenon::onnx::file {
namespace {

namespace fs = std::filesystem;

constexpr int kExternal = 1;
constexpr int kUInt8 = 2;

/// By ONNX's numbers. Those that Tenon has go by its names.
constexpr std::array<std::string_view, 27> kTypes{
    "undefined", "float32",    "uint8",       "int8",          "uint16",          "int16",       "int32",
    "int64",     "string",     "bool",        "float16",       "float64",         "uint32",      "uint64",
    "complex64", "complex128", "bfloat16",    "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
    "uint4",     "int4",       "float4_e2m1", "float8_e8m0",   "uint2",           "int2"};

void requireBytes(const Tensor& tensor, std::int64_t bytes) {
  if (const std::int64_t wanted = tensor.size() * itemSize(tensor.dtype()); bytes != wanted) {
    fail<FileError>("{} {} takes {} bytes, and it has {}", tensor.dtype(), tensor.shape(), wanted, bytes);
  }
}

std::int64_t numberIn(const std::string& text) {
  std::int64_t value = -1;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < 0)
    fail<FileError>("{:?} is not a count of bytes", text);
  return value;
}

fs::path pathWithin(const DataDirectory& folder, const std::string& location) {
  std::error_code error;
  const fs::path path = fs::weakly_canonical(fs::absolute(folder.path / ".") / location, error);
  const auto isUnder = [&](const fs::path& given) {
    const fs::path root = fs::canonical(given / ".", error);
    return !error && std::ranges::mismatch(root, path).in1 == root.end();
  };
  if (fs::path(location).is_absolute() || !(isUnder(folder.path) || isUnder(folder.real))) {
    fail<FileError>("its data is at {:?}, which is outside the model's folder", location);
  }
  return path;
}

/// The fields of a TensorProto.
struct TensorFields {
  std::vector<std::int64_t> shape;
  std::int64_t type = 0;
  std::int64_t location = 0;
  std::map<std::string, std::string> external{{"offset", "0"}};
  std::optional<WireReader::Range> raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<std::int64_t> integers;  ///< Of any of its three fields.
};

Constant::Reader externalReader(std::map<std::string, std::string>& entries, const std::optional<DataDirectory>& folder,
                                const Tensor& like) {
  if (!folder) fail<FileError>("its data is in the file {:?}, and no folder was given", entries["location"]);
  const fs::path path = pathWithin(*folder, entries["location"]);
  std::error_code error;
  const auto size = static_cast<std::int64_t>(fs::file_size(path, error));
  if (error) fail<FileError>("cannot read its data in {}: {}", path.string(), error.message());

  const std::int64_t offset = numberIn(entries["offset"]);
  if (entries.contains("length")) requireBytes(like, numberIn(entries["length"]));
  if (bytesOf(like) > size - offset)
    fail<FileError>("{} is truncated: the data takes {} bytes from byte {}, and it has {}", path.string(),
                    bytesOf(like), offset, size);
  return [path, offset](const Tensor& part, std::int64_t first) {
    std::ifstream stream(path, std::ios::binary);
    if (!stream.seekg(offset + first * itemSize(part.dtype()))
             .read(static_cast<char*>(Access<void>(part).data()), bytesOf(part)))
      fail<FileError>("cannot read its data in {}", path.string());
  };
}

template <class T>
void copyField(const std::vector<T>& values, Tensor& result) {
  if (std::ssize(values) != result.size())
    fail<FileError>("{} takes {} values, and it has {}", result.shape(), result.size(), values.size());
  if constexpr (std::is_integral_v<T>) {
    if (result.dtype() != DType::Bool) {  // Their low bits are those of the element, even of a small float.
      return backend::visitBits(result.dtype(), [&]<class Bits>(Bits) {
        std::ranges::transform(values, static_cast<Bits*>(Access<void>(result).data()),
                               [](T value) { return static_cast<Bits>(value); });
      });
    }
  }
  result.copyCast(values);
}

/// It allocates on first use.
Tensor tensorOf(const std::vector<std::int64_t>& shape, DType dtype) try {
  return Tensor(Shape(shape.begin(), shape.end()), dtype, "cpu");
} catch (const ShapeError& error) {
  throw FileError(error.what());
}

ConstantPtr lazyConstant(const Tensor& like, const Constant::Reader& read) {
  const auto readBools = [read](const Tensor& part, std::int64_t first) {  // Any byte but 0 is true.
    read(part, first);
    const Access<void> bytes(part);
    for (auto& byte : std::span(static_cast<std::uint8_t*>(bytes.data()), part.size())) byte = byte != 0 ? 1 : 0;
  };
  return std::make_shared<Constant>(like.shape(), like.dtype(), like.dtype() == DType::Bool ? readBools : read);
}

ConstantPtr constantOf(TensorFields& fields, const Source& source);

/// Two values are in each byte, with the first in its low half. They are read as one to a byte.
ConstantPtr fourBitConstant(TensorFields& fields, const Source& source, DType dtype) {
  const Tensor like = tensorOf(fields.shape, dtype);
  fields.shape = {backend::ceilDiv(like.size(), 2)};
  fields.type = kUInt8;
  const ConstantPtr pairs = constantOf(fields, source);
  const ConstantPtr constant = lazyConstant(like, [pairs, dtype](const Tensor& part, std::int64_t first) {
    if (part.size() == 0) return;
    const Access<const std::uint8_t> from(pairs->slice(first / 2, (first % 2 + part.size() + 1) / 2));
    const Access<void> to(part);
    const int sign = dtype == DType::Int8 ? 8 : 0;
    for (std::int64_t i = first % 2;
         std::uint8_t& value : std::span(static_cast<std::uint8_t*>(to.data()), part.size()))
      value = static_cast<std::uint8_t>(((from.data()[i / 2] >> i % 2 * 4 & 15) ^ sign) - sign), ++i;
  });
  constant->hasFourBits = true;
  return constant;
}

ConstantPtr constantOf(TensorFields& fields, const Source& source) {
  if (fields.type == kUInt4 || fields.type == kInt4)
    return fourBitConstant(fields, source, fields.type == kInt4 ? DType::Int8 : DType::UInt8);
  const DType dtype = dtypeOf(fields.type);
  Tensor result = tensorOf(fields.shape, dtype);
  if (fields.location == kExternal) return lazyConstant(result, externalReader(fields.external, source.folder, result));
  if (fields.raw) {
    requireBytes(result, fields.raw->size);
    const auto read = [bytes = source.bytes, offset = fields.raw->offset](const Tensor& part, std::int64_t first) {
      if (part.size() > 0)
        bytes->read(Access<void>(part).data(), offset + first * itemSize(part.dtype()), bytesOf(part));
    };
    return lazyConstant(result, read);
  }
  dtype == DType::Float32   ? copyField(fields.floats, result)
  : dtype == DType::Float64 ? copyField(fields.doubles, result)
                            : copyField(fields.integers, result);
  return std::make_shared<Constant>(result);
}

}  // namespace

DType dtypeOf(std::int64_t type) {
  if (type < 0 || type >= std::ssize(kTypes)) fail<UnsupportedError>("Tenon has no dtype for the type {}", type);
  const std::string_view name = kTypes.at(type);
  const auto* const found = std::ranges::find(kAllDTypes, name, [](DType dtype) { return toString(dtype); });
  if (found == kAllDTypes.end()) fail<UnsupportedError>("Tenon has no dtype for {}", name);
  return *found;
}

TensorDef parseTensor(WireReader& wire, const Source& source) {
  TensorDef tensor;
  TensorFields fields;
  wire.forEachField([&](int field) {
    switch (field) {
      case 1: wire.appendTo(fields.shape); break;
      case 2: fields.type = wire.integer(); break;
      case 4: wire.appendTo(fields.floats); break;
      case 5:
      case 7:
      case 11: wire.appendTo(fields.integers); break;
      case 8: tensor.name = wire.text(); break;
      case 9: fields.raw = wire.range(); break;
      case 10: wire.appendTo(fields.doubles); break;
      case 13: parseEntry(wire, fields.external); break;
      case 14: fields.location = wire.integer(); break;
      default: break;
    }
  });
  try {
    tensor.values = constantOf(fields, source);
  } catch (const UnsupportedError& error) {
    tensor.refusal = error.what();
  } catch (const Error& error) {
    rethrowAt(fmt::format("the tensor {:?}", tensor.name), error);
  }
  return tensor;
}

}  // namespace tenon::onnx::file
