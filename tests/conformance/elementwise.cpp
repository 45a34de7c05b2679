#include <algorithm>
#include <numeric>

#include "conformance/op_list.hpp"
#include "support/verdicts.hpp"

namespace tenon::test {
namespace {

void expectOp(const Op& op, const Tensor& a, const Tensor& b, Arrangement arrangement) {
  const OpUnderTest blame(op.name);
  CAPTURE(a.dtype(), b.dtype(), a.shape(), a.strides(), b.strides(), arrangement);
  const Tensor expected = op.call(onReference(a), onReference(b), {});
  Guarded out(expected.shape(), expected.dtype(), arrangement);
  op.call(a, b, out.view);
  expectClose(out.view, expected, toleranceOf(expected.dtype()));
  out.expectIntact();
}

TEST_CASE("element-wise ops give NumPy's and PyTorch's values", "[elementwise]") {
  for (const Op& op : elementwiseOps()) {
    if (op.exact != nullptr) continue;
    const OpUnderTest blame(op.name);
    if (contains(op.domain, Float64)) {
      expectClose(op.call(stored("float/a"), stored("float/b"), {}), stored("float/" + op.name), 1e-14);
    }
    if (contains(op.domain, Int32) && op.name != "pow") {  // NumPy refuses negative powers.
      expectSame(op.call(stored("int/a"), stored("int/b"), {}), stored("int/" + op.name));
    }
  }
  expectValues(pow(make({2, -3, 2, -1, 1, 0}, Int32), make({10, 3, -1, -3, -2, 0}, Int32)), {1024, -27, 0, -1, 1, 1});
}

TEST_CASE("element-wise ops agree with the reference in every dtype and layout", "[elementwise]") {
  const DType dtype = GENERATE(from_range(kComputable));
  const Tensor a = sample({3, 48}, dtype);
  const Tensor b = sample({3, 48}, dtype);
  std::vector<std::pair<Tensor, Tensor>> pairs{{a, b}, {a.at({0, 0}), b.at({0, 1})}, {a.slice(0, {.stop = 0}), b[0]}};
  for (const Arrangement arrangement : kArrangements) {
    if (arrangement != Arrangement::Contiguous) pairs.emplace_back(arranged(a, arrangement), b);
  }
  for (const Op& op : elementwiseOps()) {
    if (!contains(op.domain, dtype)) continue;
    for (std::size_t i = 0; i < pairs.size(); ++i)
      expectOp(op, pairs[i].first, pairs[i].second, kWritable[i % kWritable.size()]);
  }
}

TEST_CASE("element-wise ops keep their error bound from tiny to huge, and at the edges", "[elementwise]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const Tensor wide = sample({2048}, Float64) * exp(sample({2048}, Float64, 12));
  const Tensor a = concat({stored("float/a").view({-1}), sample({2048}, Float64, 10), wide}).to(dtype);
  const Tensor edges = stored("float/a").to(dtype);
  for (const Op& op : elementwiseOps()) {
    if (!contains(op.domain, dtype)) continue;
    const bool divides = op.name == "floorDivide";  // A quotient too large to be whole has no one floor.
    expectOp(op, divides ? clip(a, -99, 99) : a, make(1.5, dtype), Arrangement::Contiguous);
    expectOp(op, edges, edges.transpose(), Arrangement::Contiguous);
  }
}

TEST_CASE("large operands broadcast along any axis, and mix dtypes", "[elementwise]") {
  const DType dtype = GENERATE(Float32, Float16, Int32, UInt8, Int16);
  const auto [left, right] = GENERATE(table<Shape, Shape>(
      {{{40003}, {40003}}, {{300, 128}, {128}}, {{300, 128}, {300, 1}}, {{5, 1, 96}, {7, 1}}, {{33, 131}, {131}}}));
  const Tensor a = sample(left, dtype);
  for (const Op& op : elementwiseOps()) {
    if (op.name != "subtract" && op.name != "where") continue;
    expectOp(op, a, sample(right, dtype), Arrangement::Contiguous);
    expectOp(op, sample(right, Int8), a, Arrangement::Contiguous);
    expectOp(op, a.slice(-1, {.stop = -3}), make(3, dtype), Arrangement::Transposed);
  }
}

TEST_CASE("arithmetic repeats either operand along rows or columns, also in place", "[elementwise]") {
  const Shape shape = GENERATE(Shape{3, 250, 1}, Shape{49}, Shape{3, 1, 49}, Shape{250, 1}, Shape{});
  const Tensor a = sample({3, 250, 49});
  const Tensor b = sample(shape);
  for (const Op& op : elementwiseOps()) {
    if (op.name != "add" && op.name != "subtract" && op.name != "multiply" && op.name != "divide") continue;
    expectOp(op, a, b, Arrangement::Contiguous);
    expectOp(op, b, a, Arrangement::Contiguous);
    Tensor target = a.clone();
    expectSame(op.call(target, b, target), op.call(a, b, {}));
  }
}

TEST_CASE("pow keeps its special values when all the exponents are one small number", "[elementwise][hard]") {
  const OpUnderTest blame("pow");
  const DType dtype = GENERATE(Float32, Float64);
  const double exponent = GENERATE(0, 1, 2, 3, 4, -1, -3, -4, 0.5, -0.5, 1.5, 0.25, -0.75, 2.5);
  CAPTURE(dtype, exponent);
  const auto power = [&](const Inputs& in) { return pow(in[0], exponent); };
  expectAsReference({sample({1001}, dtype)}, power);
  const Tensor edges = make({0, -0.0, kInf, -kInf, kNan, 1, -1}, dtype);
  expectAsReference({edges}, power);
  expectAsReference({edges}, [&](const Inputs& in) { return 1 / power(in); });  // It shows the signs of zeros.
}

TEST_CASE("integer division is exact at every magnitude", "[elementwise][hard]") {
  const DType dtype = GENERATE(Int32, Int64);
  std::vector<std::int64_t> values{0, dtype == Int32 ? INT32_MIN : INT64_MIN, dtype == Int32 ? INT32_MAX : INT64_MAX};
  for (int bit = 1; bit < 8 * itemSize(dtype) - 1; ++bit) {
    const std::int64_t power = std::int64_t{1} << bit;
    values.insert(values.end(), {power - 1, power, power + 1, 1 - power, -power, -1 - power});
  }
  const Tensor x = tensor(values, {dtype, device()});
  for (const Op& op : elementwiseOps()) {
    if (op.name == "floorDivide" || op.name == "remainder") expectOp(op, x, x.unsqueeze(1), Arrangement::Contiguous);
  }
}

TEST_CASE("float16 sums, differences and products round once, for every value", "[elementwise]") {
  const OpUnderTest blame("add");
  std::vector<std::uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  Tensor all({1 << 16}, Float16, device());
  all.copyCast(bits.data(), Float16, all.size());
  const Tensor a = all.slice(0, {.start = GENERATE(1, 1031)});
  const Tensor b = all.slice(0, {.stop = a.size()});
  const Tensor wideA = onReference(a).to(Float64);
  const Tensor wideB = onReference(b).to(Float64);
  expectClose(a + b, (wideA + wideB).to(Float16), 0);
  expectClose(a - b, (wideA - wideB).to(Float16), 0);
  expectClose(a * b, (wideA * wideB).to(Float16), 0);
}

TEST_CASE("operators take scalars on either side, and work in place without allocating", "[elementwise]") {
  Tensor x = make({1, 2, 4});
  expectValues(1 - 8 / x * 0.5, {-3, -1, 0});
  expectValues((x > 1) & (4 > x), {false, true, false});
  const Tensor y = make({1, 1, 2});
  const std::int64_t before = memoryStats(device()).allocations;
  x += y, x *= 3, x -= 1, x /= y;
  CHECK(memoryStats(device()).allocations == before);
  expectValues(x, {5, 8, 8.5});
}

TEST_CASE("axpby scales and adds, and a beta of 0 ignores the old values", "[elementwise]") {
  const DType dtype = GENERATE(from_range(kComputable));
  if (dtype == DType::Bool) return;
  for (const Arrangement arrangement : kWritable) {
    const Tensor y = arranged(make({{1, 2}, {3, 4}}, dtype), arrangement);
    axpby(2, make({10, 20}, dtype), 3, y);
    expectValues(y, {{23, 46}, {29, 52}});
  }
  const Tensor poisoned = make({kNan, kNan}, dtype);
  axpby(2, make(3, dtype), 0, poisoned);
  expectValues(poisoned, {6, 6});
}

TEST_CASE("an op in place reads every input first", "[elementwise][hard]") {
  Tensor m = make({{1, 2}, {5, 9}});
  expectValues(m += m.transpose(), {{2, 7}, {7, 18}});
  m = make({{3, 5, 9}, {2, 6, 7}});
  expectValues(m -= m.slice(1, {.stop = 1}), {{0, 2, 6}, {0, 4, 5}});
  const Tensor v = make({1, 2, 4, 8});
  v.slice(0, {1, 4}) += v.slice(0, {0, 3});
  expectValues(v, {1, 3, 6, 12});

  const Tensor big = sample({1000, 1000}, Int32);
  const Tensor copy = onReference(big);
  m = big.clone();
  expectSame(m += m.transpose(), copy + copy.transpose());
  m = big.clone();
  expectSame(m -= m.slice(1, {.stop = 1}), copy - copy.slice(1, {.stop = 1}));
  const auto from = [](const Tensor& x, int first) { return x.view({-1}).slice(0, {first, first + 999999}); };
  expectSame(from(big, 1) += from(big, 0), from(copy, 1) + from(copy, 0));
}

TEST_CASE("integer division rounds down and never traps", "[elementwise][hard]") {
  const auto [dtype, lowest] = GENERATE(table<DType, std::int64_t>({{Int32, INT32_MIN}, {Int64, INT64_MIN}}));
  const Tensor a = make({-9, 9, -9, lowest, 5}, dtype);
  const Tensor b = make({4, -4, -4, -1, 0}, dtype);
  expectValues(floorDivide(a, b), {-3, -3, 2, lowest, 0});
  expectValues(a % b, {3, -3, -1, 0, 0});
  expectValues(floorDivide(make(100, Int8), -30), -4);
  expectValues(make(100, Int8) % -30, -20);
}

TEST_CASE("an element-wise error names the op and the values", "[elementwise]") {
  const Tensor x = zeros({2, 3}, like(Int8));
  const Device other(device() == Device("cpu") ? "reference" : "cpu");
  expectError(ErrorCode::Shape, {"add", "[2, 3]", "[4]"}, [&] { return x + zeros({4}, like()); });
  expectError(ErrorCode::Device, {"multiply", std::string(toString(other))}, [&] { return x * x.to(other); });
  expectError(ErrorCode::DType, {"bitwiseAnd", "float32"}, [&] { return x & x.to(Float32); });
  expectError(ErrorCode::DType, {"exp", "float8_e5m2"}, [&] { return exp(x.to(Float8E5M2)); });
  expectError(ErrorCode::DType, {"divide", "int8"}, [&] { return x.clone() /= 2; });
  expectError(ErrorCode::Value, {"add", "300", "int8"}, [&] { return x + 300; });
}

}  // namespace
}  // namespace tenon::test
