#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TEST_CASE("sorting is stable, with NaN last, as PyTorch's is", "[sort]") {
  const Tensor x = stored("sort/x").to(GENERATE(from_range(kFloats)));
  expectSame(argsort(x), stored("sort/ascending"));
  expectSame(argsort(x, {.descending = true}), stored("sort/descending"));
  expectValues(sort(x)[0], {-kInf, 0, 0, 1, 2, 2, kNan, kNan});
  const auto [values, indices] = topk(x[1], 3);
  expectValues(values, {kInf, 5, 4});
  expectValues(indices, {3, 0, 1});
  expectValues(topk(x[1], 2, {.largest = false}).values, {-3, -1});
  expectError(ErrorCode::Shape, {"topk", "9"}, [&] { return topk(x, 9).values; });
}

TEST_CASE("sorting agrees with the reference in every dtype and layout", "[sort]") {
  const DType dtype = GENERATE(from_range(kComputable));
  Inputs inputs{sample({2, 9000}, dtype), sample({0, 3}, dtype)};
  for (const Arrangement arrangement : kArrangements) inputs.push_back(arranged(sample({6, 37}, dtype), arrangement));
  for (const Tensor& x : inputs) {
    CAPTURE(dtype, x.shape(), x.strides());
    expectAsReference({x}, [](const Inputs& in) { return argsort(in[0]); });
    expectAsReference({x}, [](const Inputs& in) { return sort(in[0], {0, true}); }, 0);
    expectAsReference({x}, [](const Inputs& in) { return topk(in[0], 2).indices; });
  }
}

TEST_CASE("topk of a long row is the start of its order, with ties and NaN", "[sort]") {
  const DType dtype = GENERATE(Int8, UInt64, Float16, Float32, Float64);
  const Tensor random = sample({1500});
  const Tensor rising = arange(1500, like());
  const Tensor x = stack({random * 40, round(random), rising, -rising, where(random > 2.9, kNan, random),
                          where(rising < 400, kNan, random)})
                       .to(dtype);
  for (const bool largest : {true, false}) {
    const Tensor order = argsort(onReference(x), {.descending = largest});
    for (const std::int64_t k : {1, 7, 64, 65, 300, 800}) {
      CAPTURE(dtype, largest, k);
      expectSame(topk(x, k, {.largest = largest}).indices, order.slice(1, {.stop = k}));
    }
  }
}

}  // namespace
}  // namespace tenon::test
