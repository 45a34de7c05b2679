#include "conformance/op_list.hpp"
#include "support/verdicts.hpp"

namespace tenon::test {
namespace {

void expectAllReductions(const Tensor& x, const Axes& axes, double slack) {
  CAPTURE(x.dtype(), x.shape(), x.strides(), axes);
  for (const auto& [name, reduce] : reductions()) {
    const OpUnderTest blame(name);
    const bool leavesRange = name == "prod" && isFloat(x.dtype());
    expectAsReference({leavesRange ? 1 + x / 512 : x}, [&](const Inputs& in) { return reduce(in[0], axes); }, slack);
  }
  const ArgOptions options{axes.size() == 1 ? std::optional<int>(axes[0]) : std::nullopt};
  expectAsReference({x}, [&](const Inputs& in) { return argmin(in[0], options); });
  expectAsReference({x}, [&](const Inputs& in) { return argmax(in[0], options); });
  if (axes.size() == 1)
    expectAsReference(
        {x}, [&](const Inputs& in) { return cumulativeSum(in[0], static_cast<int>(axes[0])); }, 4 * slack);
}

TEST_CASE("reductions give NumPy's and PyTorch's values", "[reduce]") {
  const Tensor x = stored("any/x");
  for (const auto& [group, axes] :
       {std::pair{"reduce1/", Axes{1}}, {"reduce02/", {-1, 0}}, {"reduceall/", {0, 1, 2}}}) {
    for (const auto& [name, reduce] : reductions()) {
      const OpUnderTest blame(name);
      CAPTURE(group);
      expectClose(reduce(name == "any" ? x > 1 : name == "all" ? x > -1 : x, axes), stored(group + name), 1e-14);
    }
  }
  expectSame(argmin(x, {1}), stored("any/argmin"));
  expectSame(argmax(x), stored("any/argmax"));
  expectClose(cumulativeSum(x, 1), stored("any/cumsum"), 1e-14);
  expectClose(var(x, {.axes = 2, .keepDims = true, .correction = 1}), stored("any/sampleVar"), 1e-14);
  expectValues(logsumexp(make({{-kInf, -kInf}, {kInf, 0}, {1000, 1000}}), {1}), {-kInf, kInf, 1000.693147}, 1e-6);
}

TEST_CASE("reductions agree with the reference in every dtype and layout", "[reduce]") {
  const DType dtype = GENERATE(from_range(kComputable));
  Tensor x = sample({3, 5, 8}, dtype, 1);
  if (dtype == UInt64) x = x % 1000;  // Squares near 2^64 are past float32's range.
  for (const Arrangement arrangement : kArrangements) {
    for (const Axes& axes : {Axes{0}, Axes{2}, Axes{0, 2}}) expectAllReductions(arranged(x, arrangement), axes, 8);
  }
  expectAllReductions(x.at({0, 0, 0}), {}, 1);
}

TEST_CASE("reductions agree with the reference when long, wide or odd", "[reduce]") {
  const DType dtype = GENERATE(Float32, Float16, Float64, Int16);
  const Shape shape = GENERATE(Shape{1, 40000, 1}, Shape{3, 9001, 1}, Shape{700, 24, 1}, Shape{1, 3000, 16},
                               Shape{2, 300, 35}, Shape{3, 2, 4104}, Shape{2, 40, 1100});
  expectAllReductions(sample(shape, dtype, 1), {1}, 200);
}

TEST_CASE("reductions agree with the reference over many short lines", "[reduce]") {
  const DType dtype = GENERATE(Float32, Float16, Float64, Int16);
  const Shape shape = GENERATE(Shape{2100, 2, 1}, Shape{1100, 7, 1}, Shape{300, 15, 1}, Shape{100, 49, 1},
                               Shape{70, 17, 4}, Shape{20, 3, 83});
  expectAllReductions(sample(shape, dtype, 1), {1}, 20);
}

TEST_CASE("axes that lie apart reduce as they do side by side", "[reduce]") {
  const DType dtype = GENERATE(Float32, Float16, Int16, Bool);
  const bool isChannelsLast = GENERATE(false, true);
  const Axes axes = GENERATE(Axes{0, 2, 3}, Axes{1, 3}, Axes{0, 3});
  const Tensor drawn = sample({9, 12, 10, 17}, dtype, 1);
  const Tensor x = isChannelsLast ? channelsLast(drawn) : drawn;
  CAPTURE(dtype, isChannelsLast, axes);
  Axes order;
  Axes last;
  for (int axis = 0; axis < 4; ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.append(axis);
  }
  for (const std::int64_t axis : axes) last.append(order.size()), order.append(axis);
  const Tensor together = x.permute(order).clone().contiguous();
  expectSame(max(x, {axes}), max(together, {last}));
  expectSame(all(x, {axes}), all(together, {last}));
  expectClose(sum(x, {axes}), sum(together, {last}), dtype == Float16 ? 1e-3 : 1e-4);
  expectClose(mean(x, {axes}), mean(together, {last}), dtype == Float16 ? 1e-3 : 1e-4);
}

TEST_CASE("NaN and ties count alike at each place of a row or a column", "[reduce][hard]") {
  const DType dtype = GENERATE(Float32, Float64);
  const int length = GENERATE(3, 21, 83);
  const Tensor places = arange(length, {.device = device()});
  const Tensor fromDiagonal = places.view({length, 1}) >= places;
  const Tensor x = sample({length, length}, dtype);
  for (const double value : {kNan, kInf, -kInf}) {
    for (const int axis : {0, 1}) {
      CAPTURE(dtype, length, value, axis);
      const Inputs inputs{where(fromDiagonal, value, x)};
      expectAsReference(inputs, [&](const Inputs& in) { return stack({min(in[0], {axis}), max(in[0], {axis})}); });
      expectAsReference(inputs,
                        [&](const Inputs& in) { return stack({argmin(in[0], {axis}), argmax(in[0], {axis})}); });
    }
  }
}

TEST_CASE("empty tensors reduce to the identity, or to an error", "[reduce][hard]") {
  const Tensor e({2, 0}, Float32, device());
  static_cast<void>(full({2, 3}, kNan, like()));
  expectValues(matmul(e, Tensor({0, 3}, Float32, device())), {{0, 0, 0}, {0, 0, 0}});
  expectValues(sum(e, {1}), {0, 0});
  expectValues(prod(e, {1}), {1, 1});
  expectValues(mean(e, {1}), {kNan, kNan});
  expectValues(all(e, {1}), {true, true});
  expectError(ErrorCode::Shape, {"max", "[2, 0]"}, [&] { return max(e, {1}); });
  CHECK(max(e, {0}).shape() == Shape{0});
  CHECK(cumulativeSum(e, 1).shape() == Shape{2, 0});
  CHECK((e + ones({2, 1}, like())).shape() == Shape{2, 0});
}

TEST_CASE("tensors of rank 0 are ordinary", "[reduce][hard]") {
  const Tensor s = make(2.5);
  expectValues(sum(s), 2.5);
  expectValues(argmax(s), 0);
  expectValues(s + s, 5);
  CHECK((s + zeros({0}, like())).shape() == Shape{0});
  expectValues(sum(ones({2, 3}, like())), 6);
  expectSame(sum(ones({2, 3}, like()), {.keepDims = true}), full({1, 1}, 6, like()));
  expectValues(matmul(make({1, 2}), make({3, 4})), 11);
}

TEST_CASE("16-bit floats accumulate in something wider", "[reduce][hard]") {
  expectValues(sum(ones({5000, 2}, like(Float16)), {0}), {5000, 5000});
  expectValues(mean(make({60000, 60000}, Float16)), 60000);
  expectValues(mean(ones({70000}, like(Float16))), 1);
  expectSame(softmax(zeros({4096}, like(Float16))), full({4096}, 0x1p-12, like(Float16)));
  expectValues(sum(ones({1024}, like(BFloat16))), 1024);
}

TEST_CASE("NaN wins max and argmax, and so does the first of equals", "[reduce][hard]") {
  const Tensor a = make({2, kNan, 9, kNan});
  expectValues(stack({max(a), min(a)}), {kNan, kNan});
  expectValues(stack({argmax(a), argmin(a)}), {1, 1});
  expectValues(max(make({-kInf, -kInf})), -kInf);
  expectValues(argmax(make({-kInf, -kInf})), 0);
  const Tensor c = zeros({100000}, like());
  c[700].fill(1);
  c[90000].fill(1);
  expectValues(argmax(c), 700);
  c[-1].fill(kNan);
  expectValues(max(c), kNan);
  expectValues(argmax(c), 99999);
}

TEST_CASE("long float32 sums do not stall", "[reduce][hard][large]") {
  const Tensor x = ones({20000000, 2}, like());
  expectValues(sum(x, {0}), {2e7, 2e7}, 1e-6);
  expectValues(mean(x, {0}), {1, 1}, 1e-6);
  expectValues(sum(x), 4e7, 1e-6);
  expectValues(cumulativeSum(x, 0)[-1], {2e7, 2e7}, 1e-6);
}

TEST_CASE("a sum repeats to the bit", "[reduce]") {
  const Tensor x = sample({500, 1000});
  for (const Axes& axes : {Axes{0}, Axes{1}, Axes{0, 1}}) expectSame(sum(x, {axes}), sum(x, {axes}));
}

TEST_CASE("a bad axis names the op and the axis", "[reduce]") {
  const Tensor x = zeros({2, 3}, like());
  expectError(ErrorCode::Shape, {"sum", "-3"}, [&] { return sum(x, {-3}); });
  expectError(ErrorCode::Shape, {"mean", "[1, -1]"}, [&] { return mean(x, {{1, -1}}); });
  expectError(ErrorCode::DType, {"max", "float8_e4m3fn"}, [&] { return max(x.to(Float8E4M3FN)); });
}

}  // namespace
}  // namespace tenon::test
