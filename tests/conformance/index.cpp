#include <tenon/kernels/scatter_reduce.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TEST_CASE("take, takeAlongAxis and scatter give NumPy's and PyTorch's values, in every dtype and layout", "[index]") {
  const DType dtype = GENERATE(from_range(kAllDTypes));
  const auto get = [&](const char* name) { return stored(name).to(dtype); };
  for (const Arrangement arrangement : kWritable) {
    CAPTURE(dtype, arrangement);
    const Tensor x = arranged(get("any/x"), arrangement);
    const Tensor indices = arranged(stored("index/indices"), arrangement);
    expectSame(take(x, (indices[0] - 4).to(Int8), 2), get("index/take"));
    expectSame(takeAlongAxis(x, indices, 1), get("index/gather"));
    if (dtype != DType::Bool && dtype <= Float64) {
      expectAsReference(
          {x, indices, get("index/updates")}, [](const Inputs& in) { return scatterAdd(in[0], in[1], in[2], 1); }, 2);
    }
    scatter(x, indices, get("index/updates"), 1, Tensor(x));
    expectSame(x, get("index/scatter"));
  }
  expectClose(scatterAdd(stored("any/x"), stored("index/indices"), stored("index/updates"), 1),
              stored("index/scatterAdd"), 1e-14);
}

TEST_CASE("many repeats of an index add up wide, and the last one wins", "[index]") {
  const Tensor indices = arange(30000, like(Int64)) % 3;
  expectValues(scatterAdd(zeros({3}, like(Float16)), indices, make(1, Float16), 0), {10000, 10000, 10000});
  expectValues(scatter(zeros({3}, like()), indices, arange(30000, like()), 0), {29997, 29998, 29999});
  CHECK(take(make({1, 2}), indices.slice(0, {.stop = 0}), 0).shape() == Shape{0});
}

TEST_CASE("an index out of range is named at the next wait, and the device goes on", "[index]") {
  const Tensor x = make({10, 20, 30});
  expectError(ErrorCode::Index, {"take", "index 77", "3"}, [&] { return take(x, make({0, 77}, Int32), 0); });
  expectError(ErrorCode::Index, {"takeAlongAxis", "index -4"},
              [&] { return takeAlongAxis(x, make({-4}, Int64), 0).to("reference"); });
  expectError(ErrorCode::Index, {"scatter", "index 3"}, [&] { return scatter(x, make({3}, Int64), make(1), 0); });
  expectError(ErrorCode::Index, {"scatterAdd", "index 0"},
              [&] { return scatterAdd(x.slice(0, {.stop = 0}), make({0}, Int64), make(1), 0); });
  expectError(ErrorCode::Index, {"take"}, [&] { return take(x, make({UINT64_MAX}, UInt64), 0); });
  expectError(ErrorCode::DType, {"take", "float32"}, [&] { return take(x, x, 0); });
  expectValues(take(x, make({-1, 0}, Int32), 0), {30, 10});
}

TEST_CASE("take agrees with the reference along every axis, for near places and far ones", "[index]") {
  const DType dtype = GENERATE(UInt8, Float16, Float32, Int64);
  const Shape shape = GENERATE(Shape{40, 33, 3}, Shape{3, 12, 70}, Shape{2, 5, 9}, Shape{50000});
  const Tensor x = sample(shape, dtype);
  for (int axis = 0; axis < shape.size(); ++axis) {
    const Tensor steps = arange(2 * shape[axis] + 1, like(Int64));
    for (const Tensor& indices : {floorDivide(steps, 3), steps * 29 % (2 * shape[axis]) - shape[axis]}) {
      CAPTURE(dtype, shape, axis);
      expectAsReference({x, indices}, [&](const Inputs& in) { return take(in[0], in[1], axis); }, 0);
    }
  }
}

TEST_CASE("gathers and scatters agree with the reference where threads share them", "[index]") {
  const DType dtype = GENERATE(Int8, BFloat16, Float32, UInt64);
  const int axis = GENERATE(0, 1);
  const Tensor x = sample({270, 260}, dtype);
  const Tensor updates = sample(x.shape(), dtype);
  const Tensor each = sample(x.shape(), Int64, 12);
  for (const Tensor& indices : {each, each.slice(1 - axis, {.stop = 1})}) {
    CAPTURE(dtype, axis, indices.shape());
    const Inputs inputs{x, indices, updates};
    expectAsReference(inputs, [&](const Inputs& in) { return takeAlongAxis(in[0], in[1], axis); }, 0);
    expectAsReference(inputs, [&](const Inputs& in) { return scatter(in[0], in[1], in[2], axis); }, 0);
    expectAsReference(inputs, [&](const Inputs& in) { return scatterAdd(in[0], in[1], in[2], axis); }, 4);
  }
}

TEST_CASE("a kernel that folds repeated indices multiplies and compares as the ops do", "[index]") {
  using enum kernels::ScatterReduce::Fold;
  const DType dtype = GENERATE(Int8, UInt16, Int64, Float16, Float32, Float64);
  const auto fold = GENERATE(Multiply, Minimum, Maximum);
  const auto combine = fold == Multiply ? multiply : fold == Minimum ? minimum : maximum;
  const Tensor x = make({{1, 2, kNan, -4, 5}, {6, 7, 8, 9, 10}}).to(dtype);
  const Tensor items = make({{3, kNan, 1, 2, -2}, {-1, 4, 2, 100, 3}}).to(dtype);
  for (const Tensor& indices : {make({{0}, {-2}}, Int64).expand({2, 5}), zeros({2, 5}, like(Int64))}) {
    Tensor table = x.clone();
    if (!backend::tryDispatch<kernels::ScatterReduce>(dtype, table, items, indices, 0, fold)) return;
    expectSame(table, stack({combine(combine(x[0], items[0], {}), items[1], {}), x[1]}));
  }
}

TEST_CASE("the host names the first index that is out of range, and writes nothing", "[index]") {
  if (!device().isHost()) return;
  const Tensor indices = zeros({70000}, like(Int64));
  indices[100].fill(INT64_MIN);
  indices[69000].fill(4);
  const std::vector<std::string> words{std::to_string(INT64_MIN)};
  for (const Shape& shape : {Shape{4}, Shape{4, 2}})
    expectError(ErrorCode::Index, words, [&] { return take(ones(shape, like()), indices, 0); });
  expectError(ErrorCode::Index, words, [&] { return take(ones({5, 4}, like()), indices, 1); });
  const Tensor x = zeros({4}, like());
  expectError(ErrorCode::Index, words, [&] { return scatterAdd(x, indices, make(1), 0, Tensor(x)); });
  expectValues(x, {0, 0, 0, 0});
}

}  // namespace
}  // namespace tenon::test
