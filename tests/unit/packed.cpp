// The host's float32 products, beside the reference's. The sizes straddle its tiles, panels and blocks.

#include <tenon/kernels/packed.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using kernels::PackedWeight;

Tensor drawn(const Shape& shape, std::uint64_t seed) { return Generator(seed).normal(shape, 0, 1, {Float32, "cpu"}); }
Tensor onReference(const Tensor& x) { return x.to("reference"); }

PackedWeight packedCopyOf(const Tensor& weight) {
  PackedWeight packed =
      PackedWeight::make(weight.shape(), Float32, "cpu").value();  // NOLINT(bugprone-unchecked-optional-access)
  const std::int64_t cut = weight.size(0) / 3;
  packed.copyCast(weight.slice(0, {.stop = cut}));
  packed.copyCast(weight.slice(0, {.start = cut}).slice(1, {.stop = 1}), cut);
  packed.copyCast(weight.slice(0, {.start = cut}).slice(1, {.start = 1}), cut, 1);
  return packed;
}

bool isClose(const Tensor& actual, const Tensor& expected) {
  return actual.shape() == expected.shape() && allClose(onReference(actual), expected, {.absolute = 3e-4});
}

struct Threads {
  explicit Threads(int count) { setThreadCount(count); }
  ~Threads() { setThreadCount(before); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

  int before = threadCount();
};

TEST_CASE("a product is right, packed or not, and has the same bits on any number of threads") {
  const std::int64_t m = GENERATE(1, 5, 7, 13, 150);
  const auto [n, k] = GENERATE(table<std::int64_t, std::int64_t>({{1, 3}, {17, 256}, {64, 257}, {115, 600}, {600, 9}}));
  CAPTURE(m, n, k);
  const Tensor x = drawn({m, k}, 1);
  const Tensor weight = drawn({n, k}, 2);
  const Tensor bias = drawn({n}, 3);
  const Tensor expected = linear(onReference(x), onReference(weight), {onReference(bias)});
  const PackedWeight packed = packedCopyOf(weight);
  CHECK(arrayEqual(packed.unpacked(), weight));
  const Tensor y = linear(x, packed, bias);
  CHECK(isClose(y, expected));
  for (const Order order : {Order::RowMajor, Order::ColumnMajor})
    CHECK(isClose(linear(x.contiguous(order), weight.contiguous(order), {bias}), expected));
  for (const int count : {1, 3, 7}) {
    const Threads threads(count);
    CHECK(arrayEqual(linear(x.contiguous(Order::ColumnMajor), packed, bias), y));
  }
}

TEST_CASE("a large product is right across its blocks, with either operand transposed") {
  const Tensor a = (arange(1030 * 1100, {Float32, "cpu"}) % 7).view({1030, 1100});
  const Tensor b = (arange(1100 * 1050, {Float32, "cpu"}) % 5).view({1100, 1050});
  const Tensor expected = matmul(a.to(Int32), b.to(Int32));
  const Threads threads(1);
  for (const Order order : {Order::RowMajor, Order::ColumnMajor})
    CHECK(arrayEqual(matmul(a.contiguous(order), b.contiguous(order)), expected));
}

TEST_CASE("a packed convolution is right for any window and either order") {
  const int axes = GENERATE(1, 2, 3);
  const std::int64_t channels = GENERATE(1, 3, 100);
  const auto [taps, stride, dilation, before, after] = GENERATE(table<int, int, int, int, int>({{1, 1, 1, 0, 0},
                                                                                                {1, 2, 1, 1, 0},
                                                                                                {1, 1, 1, 0, 1},
                                                                                                {3, 1, 1, 1, 1},
                                                                                                {3, 2, 2, 0, 3},
                                                                                                {2, 9, 3, 4, 0},
                                                                                                {3, 1, 1, 5, 5}}));
  if (axes == 3 && channels == 100 && before == 5) return;  // The reference would take seconds.
  CAPTURE(axes, channels, taps, stride, dilation, before, after);
  Shape image{2, channels};
  Shape filters{56, channels};
  for (int axis = 0; axis < axes; ++axis) image.append(3 + axis), filters.append(taps);
  const Tensor x = drawn(image, 1);
  const Tensor weight = drawn(filters, 2);
  const ConvOptions options{{},       stride, Padding::uneven(Dims::filled(axes, before), Dims::filled(axes, after)),
                            dilation, 1,      Activation::Silu};
  const Tensor expected = conv(onReference(x), onReference(weight), options);
  const Tensor channelsLast = x.unsqueeze(x.rank()).transpose(1, -1).contiguous().transpose(1, -1).squeeze(-1);
  for (const Tensor& input : {x, channelsLast}) CHECK(isClose(conv(input, packedCopyOf(weight), options), expected));
}

TEST_CASE("a depthwise convolution is right for any window, with all of an epilogue") {
  const int axes = GENERATE(1, 2);
  const std::int64_t channels = GENERATE(2, 16, 37);
  const auto [taps, stride, dilation, before, after] = GENERATE(table<int, int, int, int, int>(
      {{1, 1, 1, 0, 0}, {3, 1, 1, 1, 1}, {3, 2, 1, 0, 1}, {5, 1, 2, 4, 0}, {2, 3, 3, 7, 9}, {7, 1, 4, 12, 12}}));
  CAPTURE(axes, channels, taps, stride, dilation, before, after);
  Shape stored{2, 1};
  Shape filters{channels, 1};
  for (int axis = 0; axis < axes; ++axis) stored.append(axis + 1 < axes ? 9 : 23), filters.append(taps);
  stored.append(channels);
  const auto layer = [&](const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& residual) {
    const Padding padding = Padding::uneven(Dims::filled(axes, before), Dims::filled(axes, after));
    const Tensor y = conv(x, weight, {bias, stride, padding, dilation, channels}) + residual;
    return taps == 3 ? relu(y) : silu(y);
  };
  const Tensor x = drawn(stored, 1).transpose(1, -1).squeeze(-1);
  const Tensor weight = drawn(filters, 2);
  const Tensor bias = drawn({channels}, 3);
  const Tensor residual = layer(x, weight, bias, bias[0]);
  CHECK(isClose(compile(layer)(x, weight, bias, residual),
                layer(onReference(x), onReference(weight), onReference(bias), onReference(residual))));
}

TEST_CASE("a weight that would be mostly padding is not packed, and a bad input gets the plain op's error") {
  CHECK(!PackedWeight::make({1, 1 << 16}, Float32, "cpu"));
  CHECK(!PackedWeight::make({64, 64}, Float32, "reference"));
  CHECK_THROWS_AS(linear(drawn({2, 5}, 1), packedCopyOf(drawn({64, 4}, 2))), ShapeError);
}

}  // namespace
}  // namespace tenon::test
