#include <tenon/ops/quantize.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

tenon_status tenon_quantize(const tenon_tensor* x, const tenon_tensor* scale, const tenon_tensor* zero_point,
                            int32_t axis, int64_t block_size, tenon_dtype dtype, tenon_tensor** result) {
  return give(result, [&] {
    return quantize(of(x), of(scale), {optional(zero_point), axis, block_size, dtypeUnlessSame(dtype)});
  });
}

tenon_status tenon_dequantize(const tenon_tensor* codes, const tenon_tensor* scale, const tenon_tensor* zero_point,
                              int32_t axis, int64_t block_size, tenon_dtype dtype, tenon_tensor** result) {
  return give(result, [&] {
    return dequantize(of(codes), of(scale), {optional(zero_point), axis, block_size, dtypeUnlessSame(dtype)});
  });
}

tenon_status tenon_integer_matmul(const tenon_tensor* a, const tenon_tensor* b, const tenon_tensor* a_zero_point,
                                  const tenon_tensor* b_zero_point, tenon_tensor** result) {
  return give(result, [&] { return integerMatmul(of(a), of(b), {optional(a_zero_point), optional(b_zero_point)}); });
}

tenon_status tenon_scaled_matmul(const tenon_tensor* a, const tenon_tensor* b, const tenon_tensor* a_scale,
                                 const tenon_tensor* b_scale, tenon_dtype dtype, tenon_tensor** result) {
  return give(result, [&] { return scaledMatmul(of(a), of(b), of(a_scale), of(b_scale), dtypeOf(dtype)); });
}

tenon_status tenon_quantized_matrix_create(const tenon_tensor* weight, int32_t bits, int64_t group_size, bool symmetric,
                                           tenon_quantized_matrix** result) {
  return give(result, [&] { return QuantizedMatrix(of(weight), {bits, group_size, symmetric}); });
}

tenon_status tenon_quantized_matrix_from_codes(const tenon_tensor* codes, const tenon_tensor* scales, int32_t bits,
                                               int64_t group_size, const tenon_tensor* zero_points,
                                               tenon_quantized_matrix** result) {
  return give(result, [&] {
    return QuantizedMatrix::fromCodes(of(codes), of(scales), bits, group_size, optional(zero_points));
  });
}

tenon_status tenon_quantized_matrix_to(const tenon_quantized_matrix* matrix, const char* device,
                                       tenon_quantized_matrix** result) {
  return give(result, [&] { return of(matrix).to(deviceNamed(device)); });
}

tenon_status tenon_quantized_matrix_with_int8_activations(const tenon_quantized_matrix* matrix,
                                                          tenon_quantized_matrix** result) {
  return give(result, [&] { return of(matrix).withInt8Activations(); });
}

void tenon_quantized_matrix_free(tenon_quantized_matrix* matrix) { delete matrix; }

tenon_status tenon_quantized_matrix_describe(const tenon_quantized_matrix* matrix, tenon_quantized_matrix_info* info) {
  return attempt([&] {
    const QuantizedMatrix& m = of(matrix);
    *required(info) = {m.shape()[0], m.shape()[1], m.groupSize(), m.bytes(), nameOf(m.device()), m.bits()};
  });
}

tenon_status tenon_quantized_matrix_dequantize(const tenon_quantized_matrix* matrix, tenon_dtype dtype,
                                               tenon_tensor** result) {
  return give(result, [&] { return of(matrix).dequantize(dtypeOf(dtype)); });
}

tenon_status tenon_quantized_linear(const tenon_tensor* x, const tenon_quantized_matrix* weight,
                                    const tenon_tensor* bias, tenon_activation activation, tenon_tensor** result) {
  return give(result,
              [&] { return linear(of(x), of(weight), {optional(bias), enumerator(activation, Activation::Relu6)}); });
}

tenon_status tenon_embedding(const tenon_tensor* indices, const tenon_quantized_matrix* table, tenon_dtype dtype,
                             tenon_tensor** result) {
  return give(result, [&] { return embedding(of(indices), of(table), dtypeOf(dtype)); });
}
