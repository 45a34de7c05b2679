#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TEST_CASE("running sums agree with the reference for narrow and wide inner axes", "[reduce][cumsum]") {
  const DType dtype = GENERATE(DType::Bool, Int8, UInt64, Float16, Float32, Float64);
  const Shape shape = GENERATE(Shape{40, 1001, 1}, Shape{2, 35, 3}, Shape{2, 9, 13}, Shape{3, 14, 1100});
  CAPTURE(dtype, shape);
  // Whole numbers, whose sums are exact in any order.
  const Tensor x = sample(shape, Int8, 0.2).to(dtype);
  expectAsReference({x}, [](const Inputs& in) { return cumulativeSum(in[0], 1); }, 0);
}

}  // namespace
}  // namespace tenon::test
