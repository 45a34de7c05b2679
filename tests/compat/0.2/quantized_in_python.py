"""Quantisation in Python. `weights.gguf` has one matrix of [2, 32] in Q8_0, whose values are all 127."""

import tenon as t

scale, one = t.asarray(0.5), t.asarray(1, dtype="int8")
codes = t.quantize(t.full((1, 1), 2.0), scale, zero_point=one, axis=0, block_size=0, dtype="int8")
assert t.dequantize(codes, scale, zero_point=one, axis=0, block_size=0, dtype="float16").item() == 2
assert t.integer_matmul(codes, codes, a_zero_point=one, b_zero_point=one).item() == 16
three = t.full((1, 1), 3, dtype="float8_e4m3fn")
assert t.scaled_matmul(three, three, a_scale=scale, b_scale=scale, dtype="float32").item() == 2.25

made = t.QuantizedMatrix(t.ones((1, 32)), bits=8, group_size=32, symmetric=False)
assert (made.shape, made.bits, made.group_size) == ((1, 32), 8, 32) and made.nbytes > 0
assert round(t.linear(t.ones(32), made.to(made.device).with_int8_activations()).item()) == 32
given = t.QuantizedMatrix.from_codes(
    t.full((1, 16), 3), t.ones((1, 1)), bits=4, group_size=16, zero_points=t.ones((1, 1))
)
assert t.sum(given.dequantize(dtype="float32")).item() == 32

file = t.TensorFile("weights.gguf")
assert (file.format, file.quantization("w")) == ("gguf", "Q8_0")
assert t.mean(t.embedding(t.asarray([1]), file.load_quantized("w", device="cpu"), dtype="float32")).item() == 127
