#include <cstring>
#include <numeric>

#include <tenon/backend/loop.hpp>

#include "support/tensors.hpp"
#include "support/verdicts.hpp"

namespace tenon::test {
namespace {

/// 0, 1, ..., 250, 0, ... in row-major order, which needs no cast but the plainest.
std::vector<std::uint8_t> ramp(std::int64_t count) {
  std::vector<std::uint8_t> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = i % 251;
  return values;
}

TEST_CASE("a copy takes any strides on both sides, in every direction", "[copyCast]") {
  const OpUnderTest blame("copyCast");
  const auto [from, to] =
      GENERATE(table<DType, DType>({{Float32, Float32}, {UInt8, Float16}, {Float64, Int16}, {UInt8, UInt8}}));
  const Shape shape = GENERATE(Shape{}, Shape{0, 3}, Shape{67}, Shape{3, 35, 70}, Shape{2, 2, 2, 2, 2, 2, 2, 2, 3});
  const std::vector<std::uint8_t> values = ramp(shape.product());
  for (const auto& [source, target] : {std::pair{device(), device()}, {"cpu", device()}, {device(), "reference"}}) {
    for (const Arrangement in : kWritable) {
      const Tensor x = arranged(tensor(values, shape, {from, source}), in);
      for (const Arrangement out : kWritable) {
        CAPTURE(from, to, shape, source, target, in, out);
        Guarded y(shape, to, out, target);
        y.view.copyCast(x);
        CHECK(y.view.toVector<std::uint8_t>() == values);
        y.expectIntact();
      }
    }
  }
}

TEST_CASE("a permuted copy moves every element to its place", "[copyCast]") {
  const auto [from, to] = GENERATE(table<DType, DType>(
      {{UInt8, UInt8}, {Float16, Float16}, {Float32, Float32}, {Int64, Int64}, {UInt8, Float32}, {Float32, BFloat16}}));
  const auto [rows, columns] =
      GENERATE(table<int, int>({{64, 64}, {144, 80}, {131, 77}, {160, 2}, {160, 3}, {4, 160}, {3, 160}, {5, 33}}));
  CAPTURE(from, to, rows, columns);
  const std::vector<std::uint8_t> values = ramp(std::int64_t{2} * rows * columns);
  std::vector<std::uint8_t> expected(values.size());
  for (int i = 0; i < std::ssize(values); ++i)
    expected[i / (rows * columns) * rows * columns + i % columns * rows + i / columns % rows] = values[i];
  Guarded out({2, columns, rows}, to);
  out.view.copyCast(tensor(values, {2, rows, columns}, like(from)).transpose());
  CHECK(out.view.toVector<std::uint8_t>() == expected);
  out.expectIntact();
}

TEST_CASE("a transfer that takes many pieces arrives whole", "[copyCast]") {
  const std::int64_t count = GENERATE(16385, 70001, 1500007);
  const std::vector<std::uint8_t> values = ramp(3 * count);
  const std::vector<double> wide(values.begin(), values.end());
  const Tensor x = tensor(wide, {3, count}, like(Float32));
  CHECK((x.toVector<double>() == wide));
  CHECK((x.transpose().to("cpu").transpose().to(device(), Int16).toVector<std::uint8_t>() == values));
}

TEST_CASE("a cast that outgrows the cache writes all of a ragged range, and no more", "[copyCast][large]") {
  const auto [from, to] =
      GENERATE(table<DType, DType>({{Float32, UInt8}, {Float64, Float16}, {Int32, Int32}, {UInt8, Float32}}));
  CAPTURE(from, to);
  const std::int64_t count = (33 << 20) / itemSize(to) + 1001;
  std::vector<std::uint8_t> values = ramp(count);
  const Tensor x = full({count + 10}, 255, like(to));
  x.slice(0, {3, 3 + count}).copyCast(tensor(values, {count}, like(from)));
  values.insert(values.begin(), 3, 255);
  values.insert(values.end(), 7, 255);
  CHECK((x.toVector<std::uint8_t>() == values));
}

TEST_CASE("many small uploads in a row each keep their own values", "[copyCast]") {
  Tensor x({400, 1000}, Int32, device());
  for (int i = 0; i < 400; ++i) x[i].copyCast(std::vector<int>(1000, i));
  expectSame(x, arange(400, {Int32, "reference"}).unsqueeze(1).expand({400, 1000}));
}

TEST_CASE("a source broadcasts to its destination", "[copyCast]") {
  Tensor x({2, 3}, Int32, device());
  x.copyCast(tensor({1.5, 2.5, 3.5}, {.device = "cpu"}));
  expectValues(x, {{1, 2, 3}, {1, 2, 3}});
  x.copyCast(make({{7}, {8}}));
  expectValues(x, {{7, 7, 7}, {8, 8, 8}});
  expectError(ErrorCode::Shape, {"[2]", "[2, 3]"}, doing([&] { x.copyCast(make({1, 2})); }));
}

TEST_CASE("a range counts in row-major order, and its host memory may be misaligned", "[copyCast]") {
  Tensor x = zeros({3, 3}, like(Int16)).transpose();
  const std::array<double, 5> values{1, 2, 3, 4, 5};
  std::array<char, 48> bytes{};
  std::memcpy(&bytes[1], values.data(), sizeof(values));
  x.copyCast(&bytes[1], Float64, 5, 2);
  expectValues(x, {{0, 0, 1}, {2, 3, 4}, {5, 0, 0}});
  x.copyCastTo(&bytes[3], Int32, 3, 4);
  std::array<int, 3> read{};
  std::memcpy(read.data(), &bytes[3], sizeof(read));
  CHECK(read == std::array{3, 4, 5});
}

TEST_CASE("a bad range or size is refused before anything is written", "[copyCast]") {
  Tensor x = make({1, 2, 3});
  const std::array<float, 4> values{};
  for (const auto& [count, offset] :
       {std::pair<std::int64_t, std::int64_t>{4, 0}, {2, 2}, {-1, 0}, {1, -1}, {1, INT64_MAX}}) {
    expectError(ErrorCode::Index, {"3 elements"}, doing([&] { x.copyCast(values.data(), Float32, count, offset); }));
  }
  expectError(ErrorCode::Shape, {"4"}, doing([&] { x.copyCast(values); }));
  expectError(ErrorCode::Value, {"null"}, doing([&] { x.copyCast(nullptr, Float32, 1); }));
  expectError(ErrorCode::Shape, {"-1"}, [] { return Tensor({2, -1}, Float32, device()); });
  expectError(ErrorCode::Shape, {"2305843009213693952"},
              [] { return Tensor({std::int64_t{1} << 61}, Float64, device()); });
  expectError(ErrorCode::Device, {"99"}, doing([] { return Device(std::string(device().backend()) + ":99"); }));
  expectValues(x, {1, 2, 3});
}

TEST_CASE("a copy onto its own source reads everything first", "[copyCast][hard]") {
  const Tensor v = make({1, 2, 4, 8});
  v.slice(0, {1, 4}).copyCast(v.slice(0, {0, 3}));
  expectValues(v, {1, 1, 2, 4});
  const Tensor big = arange(1000000, like(Int32));
  big.slice(0, {.start = 1}).copyCast(big.slice(0, {.stop = -1}));
  expectSame(big.slice(0, {.start = 1}), arange(999999, {Int32, "reference"}));
}

TEST_CASE("pinned tensors carry data both ways, and keep their memory until it has gone", "[copyCast]") {
  const std::vector<std::uint8_t> values = ramp(300000);
  Tensor x({300, 1000}, Float16, device());
  {
    Tensor pinned = Tensor::pinned({1000, 300}, Float32, device()).transpose();
    pinned.copyCast(values);
    x.copyCast(pinned);
  }
  Tensor reused = Tensor::pinned({300, 1000}, Int32, device());
  reused.fill(-1);
  reused.copyCast(x);
  CHECK(reused.device().isHost());
  CHECK((reused.toVector<std::uint8_t>() == values));
}

TEST_CASE("a copy with short, stepped, reversed or repeated axes moves every element to its place", "[copyCast]") {
  const DType dtype = GENERATE(UInt8, Int16, Float32, Int64);
  const std::vector<std::uint8_t> values = ramp(40000);
  const Tensor x = tensor(values, {40000}, like(dtype));
  std::vector<Layout> layouts{{{70, 16, 2}, {2, 0, 1}}, {{90, 3, 3}, {9, 1, 3}},
                              {{130, 300}, {1, 130}},   {{2, 2, 40, 9}, {18, 1, 36, 2}},
                              {{20000}, {-1}, 39999},   {{3, 5, 2, 37, 2}, {740, 37, 370, 1, 185}}};
  for (const std::int64_t columns : {2, 3, 4, 7, 16, 17, 33, 67, 150}) {
    for (const std::int64_t step : {-1, 0, 1, 2, 3, 4, 5}) layouts.push_back({{21, columns}, {800, step}, 200});
    layouts.push_back({{21, columns}, {1, 0}});
  }
  for (const Layout& layout : layouts) {
    CAPTURE(dtype, layout.shape, layout.strides);
    std::vector<std::uint8_t> expected;
    backend::Loop<1>{layout.shape, {layout.strides}}.forEach(
        [&](const auto& at) { expected.push_back(values[layout.offset + at[0]]); });
    Guarded out(layout.shape, dtype);
    out.view.copyCast(x.withLayout(layout));
    CHECK((out.view.toVector<std::uint8_t>() == expected));
    out.expectIntact();
  }
}

}  // namespace
}  // namespace tenon::test
