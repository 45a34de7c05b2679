#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TEST_CASE("nonzero lists indices in row-major order, and counts NaN", "[search]") {
  expectValues(nonzero(make({{0, kNan, -0.0}, {2, 0, -1}})), {{0, 1, 1}, {1, 0, 2}});
  expectValues(nonzero(make({{0, 1, 0}, {2, 0, 1}}, Int8).transpose()), {{0, 1, 2}, {1, 0, 1}});
  CHECK(nonzero(zeros({2, 3}, like())).shape() == Shape{2, 0});
  CHECK(nonzero(zeros({4, 0, 3}, like())).shape() == Shape{3, 0});
  CHECK(nonzero(make(1)).shape() == Shape{0, 1});
  expectSame(nonzero(arange(100'000, like(Int64)) % 7 == 3)[0], arange(3, 100'000, 7, like(Int64)));
}

TEST_CASE("unique gives values, first places, the inverse and counts", "[search]") {
  const DType dtype = GENERATE(Int8, UInt64, Float16, Float64);
  const UniqueResult found = unique(make({{4, 1, 1}, {3, 4, 1}}, dtype));
  expectValues(found.values, {1, 3, 4});
  expectValues(found.indices, {1, 3, 0});
  expectValues(found.inverse, {{2, 0, 0}, {1, 2, 0}});
  expectValues(found.counts, {3, 1, 2});

  const UniqueResult columns = unique(make({{1, 1, 0, 1}, {2, 2, 5, 2}, {9, 3, 7, 9}}, dtype), -1);
  expectValues(columns.values, {{0, 1, 1}, {5, 2, 2}, {7, 3, 9}});
  expectValues(columns.inverse, {2, 1, 0, 2});
  CHECK(unique(zeros({0, 2}, like(dtype)), 0).values.shape() == Shape{0, 2});
  expectValues(unique(zeros({0, 2}, like(dtype)), 1).counts, {2});
}

TEST_CASE("unique joins the two zeros, and no NaN to another", "[search]") {
  expectValues(unique(make({kNan, 0, -0.0, kNan})).counts, {2, 1, 1});
}

TEST_CASE("a box on the threshold is kept, and corners come in any order", "[search][hard]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const Tensor boxes = make({{0, 0, 2, 2}, {0, 0, 2, 1}, {2, 2, 0, 0}}, dtype);
  expectValues(nms(boxes, make({3, 2, 1}, dtype), 0.5), {0, 1});
  expectValues(nms(boxes, make({3, 2, 1}, dtype), 0.49), {0});
  expectValues(nms(boxes, make({{kNan, 2, 3}, {1, 1, -kInf}}, dtype), 1), {2, 1, 3, 4, 5});
  expectValues(nms(boxes, make({{1, 2, 3}, {5, 2, 2}}, dtype), 1, {.scoreThreshold = 1, .maxCount = 2}), {2, 1, 3, 4});
  CHECK(nms(boxes, make({3, 2, 1}, dtype), 0.5, {.maxCount = 0}).shape() == Shape{0});
}

TEST_CASE("a suppressed box suppresses none, however long the list", "[search]") {
  // Each box covers two thirds of the next, and a third of the one after that.
  const std::int64_t count = 601;
  const Tensor lefts = arange(count, like());
  const Tensor boxes = stack({lefts * 0, lefts, lefts * 0 + 1, lefts + 3}, 1);
  expectSame(nms(boxes, -lefts, 0.4), arange(0, count, 2, like(Int64)));
  expectSame(nms(boxes, lefts, 0.1, {.maxCount = 128}), arange(count - 1, count - 1 - 3 * 128, -3, like(Int64)));
  expectAsReference({sample({2, 1, 300, 4}), sample({2, 3, 300})},
                    [](const Inputs& in) { return nms(in[0], in[1], 0.3, {.scoreThreshold = -2}); });
}

TEST_CASE("searches name what is wrong", "[search]") {
  expectError(ErrorCode::Shape, {"nms", "[3, 5]"}, [] { return nms(sample({3, 5}), sample({3}), 0.5); });
  expectError(ErrorCode::Value, {"nms", "1.5"}, [] { return nms(sample({3, 4}), sample({3}), 1.5); });
  expectError(ErrorCode::Shape, {"unique", "2"}, [] { return unique(sample({3, 4}), 2).values; });
  expectError(ErrorCode::Value, {"nonzero", "on the host"},
              [] { return compile([](const Tensor& x) { return nonzero(x); })(sample({3})); });
}

}  // namespace
}  // namespace tenon::test
