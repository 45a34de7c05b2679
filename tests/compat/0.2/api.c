/* The functions of the C API that are new. It leaves its tensors to the system. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tenon/tenon.h>

/* Calls a function whose last parameter takes a result, and checks the one value of that. */
#define GIVES(value, function, ...) check(function(__VA_ARGS__, &result) == TENON_OK && resultIs(value), __LINE__)

static tenon_tensor* result;

static void check(bool holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d no longer holds; the last error is: %s\n", line, tenon_last_error());
  _Exit(1);
}

static bool resultIs(double expected) {
  double value = 0;
  return tenon_copy_cast_to_host(result, &value, TENON_FLOAT64, 1, 0) == TENON_OK && fabs(value - expected) < 1e-3;
}

static const tenon_tensor* number(double value) {
  GIVES(value, tenon_full, NULL, 0, value, TENON_FLOAT32, NULL);
  return result;
}

/* `weights.gguf` has one matrix of [2, 32] in Q8_0, whose values are all 127. */
static void quantize(const tenon_tensor* half) {
  const int64_t shape[] = {1, 1};
  GIVES(1, tenon_full, shape, 2, 1, TENON_FLOAT32, NULL);
  const tenon_tensor* one = result;
  GIVES(2, tenon_quantize, one, half, NULL, 0, 0, TENON_SAME_DTYPE);
  const tenon_tensor* codes = result;
  GIVES(1, tenon_dequantize, codes, half, NULL, 0, 0, TENON_SAME_DTYPE);
  GIVES(4, tenon_integer_matmul, codes, codes, NULL, NULL);
  GIVES(2, tenon_full, shape, 2, 2, TENON_FLOAT8_E4M3FN, NULL);
  GIVES(1, tenon_scaled_matmul, result, result, half, half, TENON_FLOAT32);

  tenon_quantized_matrix* matrix = NULL;
  check(tenon_quantized_matrix_create(one, 4, 32, true, &matrix) == TENON_OK, __LINE__);
  GIVES(1, tenon_quantized_matrix_dequantize, matrix, TENON_FLOAT32);
  tenon_quantized_matrix_free(matrix);
  check(tenon_quantized_matrix_from_codes(codes, one, 4, 32, NULL, &matrix) == TENON_OK, __LINE__);
  check(tenon_quantized_matrix_to(matrix, "cpu", &matrix) == TENON_OK, __LINE__);
  GIVES(0, tenon_full, NULL, 0, 0, TENON_INT64, NULL);
  GIVES(-6, tenon_embedding, result, matrix, TENON_FLOAT32);
  check(tenon_quantized_matrix_with_int8_activations(matrix, &matrix) == TENON_OK, __LINE__);
  GIVES(-6, tenon_quantized_linear, one, matrix, NULL, TENON_ACTIVATION_NONE);

  tenon_file* file = NULL;
  const char* type = NULL;
  tenon_quantized_matrix_info info;
  check(tenon_file_open("weights.gguf", &file) == TENON_OK, __LINE__);
  const char* const* keys = NULL;
  size_t key_count = 0;
  check(tenon_file_metadata_keys(file, &keys, &key_count) == TENON_OK && key_count == 1, __LINE__);
  check(strcmp(keys[0], "general.architecture") == 0, __LINE__);
  check(tenon_file_quantization(file, "w", &type) == TENON_OK && strcmp(type, "Q8_0") == 0, __LINE__);
  check(tenon_file_load_quantized(file, "w", "cpu", &matrix) == TENON_OK, __LINE__);
  check(tenon_quantized_matrix_describe(matrix, &info) == TENON_OK && info.outputs == 2 && info.inputs == 32, __LINE__);
  check(info.bits == 8 && info.group_size == 32 && info.bytes > 0 && strcmp(info.device, "cpu") == 0, __LINE__);
}

static void runtime(const tenon_tensor* half) {
  const int64_t shape[] = {1};
  GIVES(0, tenon_zeros_like, half);
  GIVES(0, tenon_full, shape, 1, 0, TENON_INT64, NULL);
  const tenon_tensor* first = result;
  GIVES(1, tenon_ones_like, first);
  const tenon_tensor* one = result;
  GIVES(7, tenon_full, shape, 1, 7, TENON_INT64, NULL);
  check(tenon_scatter_add_into(result, first, one, 0, result) == TENON_OK && resultIs(8), __LINE__);
  check(tenon_scatter_into(result, first, one, 0, result) == TENON_OK && resultIs(1), __LINE__);
  check(tenon_freeze(result) == TENON_OK && tenon_copy_cast(result, one) == TENON_VALUE_ERROR, __LINE__);

  tenon_memory_info memory;
  check(tenon_memory_stats(NULL, &memory) == TENON_OK && memory.peak_in_use >= memory.in_use, __LINE__);
  check(memory.in_use > 0 && memory.cached >= 0 && memory.allocations >= memory.system_allocations, __LINE__);

  tenon_stream* stream = NULL;
  tenon_event* event = NULL;
  bool isDone = false;
  check(tenon_stream_create(NULL, &stream) == TENON_OK && tenon_stream_record(stream, &event) == TENON_OK, __LINE__);
  check(tenon_stream_wait_event(stream, event) == TENON_OK && tenon_event_synchronize(event) == TENON_OK, __LINE__);
  check(tenon_event_is_done(event, &isDone) == TENON_OK && isDone, __LINE__);
  tenon_event_free(event);
}

int main(void) {
  const tenon_tensor* half = number(0.5);
  const tenon_tensor* two = number(2);
  GIVES(0.5463, tenon_tan, half);
  GIVES(0.5236, tenon_asin, half);
  GIVES(1.0472, tenon_acos, half);
  GIVES(0.4636, tenon_atan, half);
  GIVES(0.5211, tenon_sinh, half);
  GIVES(1.1276, tenon_cosh, half);
  GIVES(0.4812, tenon_asinh, half);
  GIVES(1.3170, tenon_acosh, two);
  GIVES(0.5493, tenon_atanh, half);
  GIVES(0.2450, tenon_atan2, half, two);

  const int64_t shape[] = {1, 1, 1, 4};
  GIVES(2, tenon_full, shape, 3, 2, TENON_FLOAT32, NULL);
  const tenon_tensor* cell = result;
  GIVES(0, tenon_full, shape, 3, 0, TENON_FLOAT32, NULL);
  GIVES(2, tenon_grid_sample, cell, result, TENON_GRID_LINEAR, TENON_GRID_ZEROS, false);
  GIVES(0, tenon_nonzero, cell);
  GIVES(1, tenon_full, shape, 4, 1, TENON_FLOAT32, NULL);
  GIVES(0, tenon_nms, result, cell, 0.5, NULL, -1);
  const tenon_tensor* const operands[] = {half, two};
  GIVES(1, tenon_einsum, ",->", operands, 2);
  check(tenon_unique(cell, NULL, &result, NULL, NULL, NULL) == TENON_OK && resultIs(2), __LINE__);

  GIVES(0, tenon_full, NULL, 0, 0, TENON_INT64, NULL);
  const tenon_tensor* zero = result;
  GIVES(1, tenon_full, shape, 4, 1, TENON_FLOAT32, NULL);
  tenon_tensor* heads = result;
  GIVES(0, tenon_sample_logits, cell, zero, zero, 0.5, 0, 1);
  check(tenon_slice_update(heads, heads, zero, 2) == TENON_OK, __LINE__);
  GIVES(1, tenon_attention, heads, heads, heads, NULL, true, NULL, NULL, 0, 0);
  GIVES(0, tenon_rotary_embedding, heads, cell, cell, false);
  quantize(half);
  runtime(half);
  check(!tenon_set_exact_mode(true) && tenon_set_exact_mode(false), __LINE__);
  return 0;
}
