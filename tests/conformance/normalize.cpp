#include "support/tensors.hpp"
#include "support/verdicts.hpp"

namespace tenon::test {
namespace {

void expectAllNorms(const Tensor& x, int axis) {
  CAPTURE(x.dtype(), x.shape(), x.strides(), axis);
  const Inputs inputs{x, sample({x.size(-1)}, x.dtype(), 1), sample({x.size(-1)}, x.dtype(), 1)};
  expectAsReference(inputs, [&](const Inputs& in) { return softmax(in[0], axis); }, 2);
  expectAsReference(inputs, [&](const Inputs& in) { return logSoftmax(in[0], axis); }, 2);
  expectAsReference(inputs, [&](const Inputs& in) { return layerNorm(in[0], {in[1], in[2]}); }, 8);
  expectAsReference(inputs, [&](const Inputs& in) { return rmsNorm(in[0], {.axis = axis}); }, 2);
}

TEST_CASE("softmax and the norms give PyTorch's values", "[normalize]") {
  const Tensor x = stored("any/x");
  expectClose(softmax(x, 1), stored("any/softmax"), 1e-14);
  expectClose(logSoftmax(x), stored("any/logSoftmax"), 1e-14);
  expectClose(layerNorm(x, {.weight = stored("any/weight"), .bias = stored("any/bias"), .axis = 1}),
              stored("any/layerNorm"), 1e-14);
  expectClose(rmsNorm(x, {stored("any/weight")[0]}), stored("any/rmsNorm"), 1e-14);
}

TEST_CASE("softmax and the norms agree with the reference in every dtype, layout and length", "[normalize]") {
  const DType dtype = GENERATE(from_range(kFloats));
  for (const Arrangement arrangement : kArrangements) {
    for (const int axis : {0, 1}) expectAllNorms(arranged(sample({5, 24}, dtype), arrangement), axis);
  }
  for (const int length : {0, 1, 7, 130, 1024, 1500, 4099, 8192, 20000}) expectAllNorms(sample({3, length}, dtype), -1);
}

TEST_CASE("softmax and the norms agree with the reference over many short rows", "[normalize]") {
  const DType dtype = GENERATE(Float32, Float16, Float64);
  for (const int length : {5, 16, 49, 197}) expectAllNorms(sample({150, length}, dtype), -1);
}

TEST_CASE("softmax agrees with the reference along a middle axis", "[normalize]") {
  const DType dtype = GENERATE(Float32, Float64);
  const Shape shape =
      GENERATE(Shape{40, 17, 4}, Shape{2, 5, 601}, Shape{2, 300, 19}, Shape{1, 4096, 8}, Shape{2, 99, 2});
  CAPTURE(dtype, shape);
  const Tensor x = sample(shape, dtype);
  x.view({-1}).slice(0, {.stop = 2}).copyCast(std::vector{kNan, -kInf});
  expectAsReference({x}, [](const Inputs& in) { return softmax(in[0], 1); }, 2);
  expectAsReference({x}, [](const Inputs& in) { return logSoftmax(in[0], 1); }, 2);
}

TEST_CASE("the shares of a long softmax are right, though each is small", "[normalize]") {
  const OpUnderTest blame("softmax");
  const DType dtype = GENERATE(from_range(kFloats));
  expectAsReference({sample({2, 1 << 15}, dtype, 1)}, [](const Inputs& in) { return softmax(in[0]); }, 2);
}

TEST_CASE("layer norm survives a large mean", "[normalize]") {
  expectValues(layerNorm(make({10001, 9999, 10001, 9999})), {1, -1, 1, -1}, 1e-5);
}

TEST_CASE("softmax handles -infinity", "[normalize][hard]") {
  const auto row = [](double most, double last) {
    return concat({full({4998}, most, like()), full({2}, last, like())});
  };
  expectSame(softmax(row(-kInf, 1000)), row(0, 0.5));
  expectClose(logSoftmax(row(-kInf, 1000)), row(-kInf, -0.693147), 1e-5);
  expectValues(softmax(make({{-kInf, -kInf}, {0, -kInf}, {kNan, 0}})), {{kNan, kNan}, {1, 0}, {kNan, kNan}});
}

}  // namespace
}  // namespace tenon::test
