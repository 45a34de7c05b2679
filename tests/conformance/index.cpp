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

}  // namespace
}  // namespace tenon::test
