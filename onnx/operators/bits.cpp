#include <bit>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

Kernel loadBitShift(NodeInfo& node) {
  static_cast<void>(node.required<std::string>("direction"));
  return [shift = node.choice<bool>("direction", {"LEFT", "RIGHT"}) ? bitwiseRightShift : bitwiseLeftShift](Call& in) {
    return shift(in[0], in[1], {});
  };
}

/// No op sees one storage as two dtypes, so it is not recorded, and copies from the memory itself.
Kernel loadBitCast(NodeInfo& node) {
  node.setDataDependent();
  return [dtype = file::dtypeOf(node.required<std::int64_t>("to"))](Call& in) {
    const Tensor x = in[0].contiguous();
    if (itemSize(x.dtype()) != itemSize(dtype)) fail<DTypeError>("{} and {} differ in size", x.dtype(), dtype);
    if (x.size() == 0) return Tensor(x.shape(), dtype, x.device());
    graph::requireValuesFor("BitCast");
    const Access<const void> memory(x);
    const DType seen = dtype == DType::Bool ? DType::UInt8 : dtype;
    return Tensor::wrap(memory.data(), x.shape(), seen, x.device(), {.deleter = [x] {}}).to(dtype);
  };
}

/// How Pack and Unpack lay codes out: `group` digits of a radix make one number, which takes `width` bits.
struct Packing {
  explicit Packing(NodeInfo& node) : axis(node.axis(-1)) {
    const std::int64_t bits = node.count("bits", 1, 0);
    radix = bits > 0 && bits <= 8 ? std::int64_t{1} << bits : node.count("radix", 2);
    group = bits > 0 ? 1 : node.count("group_size", 1);
    std::int64_t numbers = 1;
    for (std::int64_t digit = 0; digit < group; ++digit) {
      if (radix > 256 || __builtin_mul_overflow(numbers, radix, &numbers))
        fail<UnsupportedError>("groups of {} in the radix {} are too large", group, radix);
    }
    width = std::bit_width(static_cast<std::uint64_t>(numbers - 1));
  }

  int axis;
  std::int64_t radix;
  std::int64_t group;
  std::int64_t width;
};

/// Along the last axis: each number's `count` digits, the least first.
Tensor digitsOf(const Tensor& numbers, std::int64_t radix, std::int64_t count) {
  Shape shape = numbers.shape();
  shape[-1] *= count;
  const Tensor places = pow(radix, iota(count, numbers.device()));
  return (floorDivide(numbers.unsqueeze(numbers.rank()), places) % radix).reshape(shape);
}

/// The reverse, with zeros for the digits that the last number lacks.
Tensor numbersOf(const Tensor& digits, std::int64_t radix, std::int64_t count) {
  Shape shape = digits.shape();
  shape[-1] = (shape[-1] + count - 1) / count;
  const Tensor whole = pad(digits, {{0, shape[-1] * count - digits.size(-1)}});
  shape.append(count);
  return sum(whole.view(shape) * pow(radix, iota(count, digits.device())), {-1});
}

Kernel loadPack(NodeInfo& node) {
  const DType dtype = node.dtype("output_type").value_or(DType::UInt8);
  if (dtype != DType::UInt8 && dtype != DType::UInt32) fail<UnsupportedError>("output_type is {}", dtype);
  return [packing = Packing(node), dtype](Call& in) {
    const Tensor numbers = numbersOf(in[0].transpose(packing.axis, -1).to(DType::Int64), packing.radix, packing.group);
    return numbersOf(digitsOf(numbers, 2, packing.width), 2, 8 * itemSize(dtype)).to(dtype).transpose(packing.axis, -1);
  };
}

Kernel loadUnpack(NodeInfo& node) {
  return [packing = Packing(node)](Call& in) {
    const Tensor words = in[0].transpose(packing.axis, -1);
    if (words.dtype() != DType::UInt8 && words.dtype() != DType::UInt32)
      fail<DTypeError>("its words are {}", words.dtype());
    const std::int64_t count = in.value(1);
    const std::int64_t wordBits = 8 * itemSize(words.dtype());
    const std::int64_t bits = count >= 0 && count < INT64_MAX / 64
                                  ? (count + packing.group - 1) / packing.group * packing.width
                                  : -wordBits * 2;
    if ((bits + wordBits - 1) / wordBits != words.size(-1))
      fail<ShapeError>("{} words do not hold just {} codes", words.size(-1), count);
    const Tensor numbers =
        numbersOf(digitsOf(words.to(DType::Int64), 2, wordBits).slice(-1, {.stop = bits}), 2, packing.width);
    return digitsOf(numbers, packing.radix, packing.group)
        .slice(-1, {.stop = count})
        .to(DType::UInt8)
        .transpose(packing.axis, -1);
  };
}

}  // namespace

Operators bitsOperators() {
  return {
      {"BitCast", {26, 1, 1, loadBitCast}},
      {"BitShift", {11, 2, 2, loadBitShift}},
      {"Pack", {29, 1, 1, loadPack}},
      {"Unpack", {29, 2, 2, loadUnpack, /*hostInputs=*/{1}}},
  };
}

}  // namespace tenon::onnx
