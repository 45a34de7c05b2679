// Quantisation in C++. `weights.gguf` has one matrix of [2, 32] in Q8_0, whose values are all 127.

#include "../0.1/check.hpp"

using namespace tenon;

int main() {
  const Tensor scale = tensor(0.5F);
  const QuantizeOptions options{.zeroPoint = tensor(1).to(DType::Int8), .axis = 0, .blockSize = 0, .dtype = {}};
  const Tensor codes = quantize(full({1, 1}, 2.0), scale, options);
  is(dequantize(codes, scale, options), {{2}});
  is(integerMatmul(codes, codes, {.aZeroPoint = options.zeroPoint, .bZeroPoint = {}}), {{20}});
  const Tensor three = full({1, 1}, 3, {.dtype = DType::Float8E4M3FN});
  is(scaledMatmul(three, three, scale, scale, DType::Float32), {{2.25}});

  const QuantizedMatrix made(ones({1, 32}), {.bits = 8, .groupSize = 32, .symmetric = false});
  is(linear(ones({32}), made.to(made.device()).withInt8Activations()), {32});
  is(tensor(made.bits() + made.groupSize() + made.shape()[1] + (made.bytes() > 0)), 73);
  is(sum(QuantizedMatrix::fromCodes(full({1, 16}, 9), ones({1, 1}), 4, 16).dequantize()), 16);

  const TensorFile file("weights.gguf");
  is(tensor(file.format() == FileFormat::Gguf && file.quantization("w") == "Q8_0"), 1);
  is(mean(embedding(tensor({1}), file.loadQuantized("w"))), 127);
}
