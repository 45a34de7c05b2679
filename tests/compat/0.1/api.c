/* Every function of the C API. It runs in a copy of stored/, and leaves its tensors to the system. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tenon/onnx.h>

#define INTS(...) ((const int64_t[]){__VA_ARGS__})
#define CHECK(holds) check(holds, __LINE__)
#define OK(call) CHECK((call) == TENON_OK)
/* Calls a function whose last parameter takes a result, and checks the sum of that. */
#define GIVES(total, function, ...) (OK(function(__VA_ARGS__, &result)), CHECK(fabs(sumOf(result) - (total)) < 1e-3))

typedef const tenon_tensor* tensor;

static tenon_tensor* result;

static void check(bool holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d no longer holds; the last error is: %s\n", line, tenon_last_error());
  _Exit(1);
}

static double sumOf(tensor x) {
  tenon_tensor_info info;
  double values[16];
  double total = 0;
  OK(tenon_describe(x, &info));
  CHECK(info.size <= 16);
  OK(tenon_copy_cast_to_host(x, values, TENON_FLOAT64, info.size, 0));
  for (int64_t i = 0; i < info.size; ++i) total += values[i];
  return total;
}

static tenon_tensor* filled(size_t rank, const int64_t* shape, double value, tenon_dtype dtype) {
  OK(tenon_full(shape, rank, value, dtype, NULL, &result));
  return result;
}

/* [[[1, 2, 3, 4]]] */
static tensor counting(void) {
  GIVES(10, tenon_arange, 1, 5, 1, TENON_FLOAT32, "cpu");
  GIVES(10, tenon_reshape, result, INTS(1, 1, -1), 3);
  return result;
}

/* The constants' values and the structs' layouts are part of the binary interface. */
static void constants(void) {
  const int32_t counted[][16] = {
      {10, TENON_OK, TENON_SHAPE_ERROR, TENON_DTYPE_ERROR, TENON_INDEX_ERROR, TENON_VALUE_ERROR, TENON_DEVICE_ERROR,
       TENON_OUT_OF_MEMORY_ERROR, TENON_FILE_ERROR, TENON_UNSUPPORTED_ERROR, TENON_BACKEND_ERROR},
      {15, TENON_BOOL, TENON_INT8, TENON_INT16, TENON_INT32, TENON_INT64, TENON_UINT8, TENON_UINT16, TENON_UINT32,
       TENON_UINT64, TENON_FLOAT16, TENON_BFLOAT16, TENON_FLOAT32, TENON_FLOAT64, TENON_FLOAT8_E4M3FN,
       TENON_FLOAT8_E5M2},
      {7, TENON_ACTIVATION_NONE, TENON_ACTIVATION_RELU, TENON_ACTIVATION_GELU, TENON_ACTIVATION_GELU_TANH,
       TENON_ACTIVATION_SILU, TENON_ACTIVATION_SIGMOID, TENON_ACTIVATION_TANH},
      {5, TENON_CELL_LSTM, TENON_CELL_GRU, TENON_CELL_GRU_RESET_BEFORE, TENON_CELL_TANH, TENON_CELL_RELU},
      {3, TENON_PAD_CONSTANT, TENON_PAD_REFLECT, TENON_PAD_EDGE},
      {3, TENON_INTERPOLATION_NEAREST, TENON_INTERPOLATION_LINEAR, TENON_INTERPOLATION_LINEAR_ALIGNED},
      {3, TENON_DIRECTION_FORWARD, TENON_DIRECTION_BACKWARD, TENON_DIRECTION_BOTH},
      {3, TENON_ORDER_TIME_BATCH_FEATURES, TENON_ORDER_BATCH_TIME_FEATURES, TENON_ORDER_BATCH_FEATURES_TIME}};
  for (size_t group = 0; group < sizeof counted / sizeof *counted; ++group) {
    for (int32_t i = 0; i < counted[group][0]; ++i) CHECK(counted[group][i + 1] == i);
  }
  CHECK(TENON_SAME_DTYPE == -1 && sizeof(tenon_tensor_info) == 48 && sizeof(tenon_windows) == 128);
  CHECK(sizeof(tenon_rnn_weights) == 32 && sizeof(tenon_save_options) == 40);
}

static void countCall(void* calls) { ++*(int*)calls; }

static void runtime(void) {
  const char* name = NULL;
  tenon_stream* stream = NULL;
  OK(tenon_device_open("absent,cpu", &name));
  CHECK(strcmp(name, "cpu") == 0 && strlen(tenon_version()) >= 5);
  OK(tenon_set_thread_count(1));
  OK(tenon_release_cached_memory(name));
  OK(tenon_set_memory_limit(name, 0));
  CHECK(tenon_full(INTS(64), 1, 0, TENON_INT8, name, &result) == TENON_OUT_OF_MEMORY_ERROR);
  OK(tenon_set_memory_limit(name, -1));
  OK(tenon_stream_create(name, &stream));
  OK(tenon_stream_push(stream));
  OK(tenon_stream_wait(stream, stream));
  OK(tenon_stream_pop());
  OK(tenon_stream_synchronize(stream));
  OK(tenon_device_synchronize(name));
  tenon_stream_free(stream);

  int8_t host[] = {1, 2, 3};
  int deletions = 0;
  tenon_tensor_info info;
  GIVES(4, tenon_wrap, host, INTS(2), INTS(2), 1, TENON_INT8, "cpu", countCall, &deletions);
  OK(tenon_describe(result, &info));
  CHECK(info.rank == 1 && info.shape[0] == 2 && info.strides[0] == 2 && info.dtype == TENON_INT8 &&
        *info.device == 'c');
  tenon_tensor_free(result);
  CHECK(deletions == 1);

  tenon_tensor* x = NULL;
  tenon_tensor* pinned = NULL;
  OK(tenon_empty(INTS(1, 3), 2, TENON_FLOAT16, NULL, &x));
  OK(tenon_pinned(INTS(3), 1, TENON_INT32, NULL, &pinned));
  OK(tenon_copy_cast_from_host(pinned, host, TENON_INT8, 3, 0));
  OK(tenon_copy_cast(x, pinned));
  GIVES(6, tenon_to, x, "reference", TENON_SAME_DTYPE);
  GIVES(12, tenon_expand, x, INTS(2, 3), 2);
  GIVES(12, tenon_permute, result, INTS(1, 0), 2);
  GIVES(8, tenon_slice, result, 0, 0, INT64_MAX, 2);
  GIVES(6, tenon_select, result, 0, 1);

  intptr_t order = 0;
  struct DLManagedTensorVersioned* managed = NULL;
  OK(tenon_dlpack_stream(NULL, &order));
  OK(tenon_to_dlpack(x, order, &managed));
  GIVES(6, tenon_from_dlpack, managed);
}

static void elementwise(void) {
  tensor seven = filled(0, NULL, 7, TENON_INT32);
  tensor two = filled(0, NULL, 2, TENON_INT32);
  GIVES(-2, tenon_negative, two);
  GIVES(2, tenon_abs, two);
  GIVES(1, tenon_sign, two);
  GIVES(2, tenon_floor, two);
  GIVES(2, tenon_ceil, two);
  GIVES(2, tenon_round, two);
  GIVES(1.4142, tenon_sqrt, two);
  GIVES(0.7071, tenon_rsqrt, two);
  GIVES(0.5, tenon_reciprocal, two);
  GIVES(7.3891, tenon_exp, two);
  GIVES(6.3891, tenon_expm1, two);
  GIVES(0.6931, tenon_log, two);
  GIVES(1.0986, tenon_log1p, two);
  GIVES(0.9093, tenon_sin, two);
  GIVES(-0.4161, tenon_cos, two);
  GIVES(0.964, tenon_tanh, two);
  GIVES(0.9953, tenon_erf, two);
  GIVES(0, tenon_isnan, two);
  GIVES(0, tenon_isinf, two);
  GIVES(0, tenon_logical_not, two);
  GIVES(-3, tenon_bitwise_invert, two);
  GIVES(2, tenon_relu, two);
  GIVES(0.8808, tenon_sigmoid, two);
  GIVES(1.6667, tenon_hard_swish, two);
  GIVES(1.7616, tenon_silu, two);
  GIVES(1.9545, tenon_gelu, two);
  GIVES(1.9546, tenon_gelu_tanh, two);
  GIVES(2.1269, tenon_softplus, two);
  GIVES(1.944, tenon_mish, two);
  GIVES(9, tenon_add, seven, two);
  GIVES(5, tenon_subtract, seven, two);
  GIVES(14, tenon_multiply, seven, two);
  GIVES(3.5, tenon_divide, seven, two);
  GIVES(3, tenon_floor_divide, seven, two);
  GIVES(1, tenon_remainder, seven, two);
  GIVES(49, tenon_pow, seven, two);
  GIVES(2, tenon_minimum, seven, two);
  GIVES(7, tenon_maximum, seven, two);
  GIVES(0, tenon_equal, seven, two);
  GIVES(1, tenon_not_equal, seven, two);
  GIVES(0, tenon_less, seven, two);
  GIVES(0, tenon_less_equal, seven, two);
  GIVES(1, tenon_greater, seven, two);
  GIVES(1, tenon_greater_equal, seven, two);
  GIVES(1, tenon_logical_and, seven, two);
  GIVES(1, tenon_logical_or, seven, two);
  GIVES(0, tenon_logical_xor, seven, two);
  GIVES(2, tenon_bitwise_and, seven, two);
  GIVES(7, tenon_bitwise_or, seven, two);
  GIVES(5, tenon_bitwise_xor, seven, two);
  GIVES(28, tenon_bitwise_left_shift, seven, two);
  GIVES(1, tenon_bitwise_right_shift, seven, two);
  GIVES(2, tenon_where, filled(0, NULL, 0, TENON_BOOL), seven, two);
  GIVES(2, tenon_clip, seven, two, two);
  tenon_tensor* y = filled(0, NULL, -2, TENON_FLOAT32);
  GIVES(-14, tenon_prelu, y, seven);
  GIVES(-1, tenon_leaky_relu, y, 0.5);
  GIVES(-1.7293, tenon_elu, y, 2);
  GIVES(0.3, tenon_hard_sigmoid, y, 0.1, 0.5);
  OK(tenon_axpby(2, seven, 3, y));
  CHECK(sumOf(y) == 8);
}

static void others(void) {
  tensor x = counting();
  tensor index = filled(3, INTS(1, 1, 1), 2, TENON_INT64);
  tensor parts[] = {x, x};
  tenon_tensor* best = NULL;
  GIVES(10, tenon_sum, x, NULL, 0, false);
  GIVES(24, tenon_prod, x, NULL, 0, false);
  GIVES(2.5, tenon_mean, x, NULL, 0, false);
  GIVES(1, tenon_min, x, NULL, 0, false);
  GIVES(4, tenon_max, x, NULL, 0, false);
  GIVES(4.4402, tenon_logsumexp, x, NULL, 0, false);
  GIVES(1, tenon_any, x, NULL, 0, false);
  GIVES(1, tenon_all, x, NULL, 0, false);
  GIVES(1.6667, tenon_var, x, INTS(2), 1, true, 1);
  GIVES(1.1180, tenon_std, x, INTS(2), 1, true, 0);
  GIVES(0, tenon_argmin, x, 2, false);
  GIVES(3, tenon_argmax, x, 2, true);
  GIVES(20, tenon_cumulative_sum, x, 2);
  GIVES(4, tenon_softmax, x, 0);
  GIVES(-7.7608, tenon_log_softmax, x, -1);
  GIVES(10, tenon_sort, x, 2, true);
  GIVES(6, tenon_argsort, x, 2, false);
  GIVES(5, tenon_topk, x, 2, 2, true, &best);
  CHECK(sumOf(best) == 7);
  GIVES(3, tenon_take, x, index, 2);
  GIVES(3, tenon_take_along_axis, x, index, 2);
  GIVES(9, tenon_scatter, x, index, index, 2);
  GIVES(12, tenon_scatter_add, x, index, index, 2);
  GIVES(20, tenon_concat, parts, 2, 0);
  GIVES(20, tenon_stack, parts, 2, 3);
  GIVES(20, tenon_matmul, index, x);
  GIVES(30, tenon_tile, x, INTS(3), 1);
  GIVES(3, tenon_tril, x, 1);
  GIVES(9, tenon_triu, x, 1);
  GIVES(25, tenon_pad, x, INTS(1), INTS(2), 1, TENON_PAD_CONSTANT, 5);

  tenon_generator* generator = NULL;
  uint64_t position = 0;
  OK(tenon_generator_create(1, 10, &generator));
  GIVES(2, tenon_uniform, generator, INTS(2), 1, 1, 1.0001, TENON_FLOAT64, NULL);
  GIVES(6, tenon_normal, generator, INTS(2), 1, 3, 0, TENON_FLOAT32, NULL);
  GIVES(10, tenon_integers, generator, INTS(2), 1, 5, 6, TENON_INT8, NULL);
  OK(tenon_generator_position(generator, &position));
  CHECK(position == 13);
  tenon_generator_free(generator);
}

static void layers(void) {
  tensor x = counting();
  tensor one = filled(1, INTS(1), 1, TENON_FLOAT32);
  tensor four = filled(1, INTS(4), 1, TENON_FLOAT32);
  tensor pair = filled(3, INTS(1, 1, 2), 1, TENON_FLOAT32);
  const tenon_windows strided = {
      .stride = {2}, .dilation = {1}, .pad_before = {1}, .pad_after = {0}, .output_padding = {1}};
  const tenon_windows same = {.pad_same = true, .ceil_mode = false, .count_exclude_pad = true};
  GIVES(11, tenon_linear, x, filled(2, INTS(1, 4), 1, TENON_FLOAT32), one, TENON_ACTIVATION_RELU);
  GIVES(4, tenon_layer_norm, x, NULL, four, 1e-5, -1);
  GIVES(3.6515, tenon_rms_norm, x, four, NULL, 0, -1);
  GIVES(10, tenon_batch_norm, x, one, one, one, one, 0);
  GIVES(4, tenon_instance_norm, x, NULL, one, 1e-5);
  GIVES(4, tenon_group_norm, x, 1, one, one, 1e-5);
  GIVES(8, tenon_conv, x, pair, one, &strided, 1, TENON_ACTIVATION_NONE);
  GIVES(19, tenon_conv_transpose, x, pair, NULL, &strided, 1, TENON_ACTIVATION_NONE);
  GIVES(6, tenon_max_pool, x, INTS(2), 1, NULL);
  GIVES(5, tenon_average_pool, x, INTS(3), 1, &same);
  GIVES(4, tenon_adaptive_max_pool, x, INTS(1), 1);
  GIVES(2.5, tenon_adaptive_average_pool, x, INTS(1), 1);
  GIVES(4, tenon_interpolate, x, INTS(2), 1, TENON_INTERPOLATION_NEAREST);

  tensor unit = filled(2, INTS(1, 1), 1, TENON_FLOAT32);
  const tenon_rnn_weights weights = {.input = unit, .recurrent = unit, .input_bias = one, .recurrent_bias = NULL};
  tenon_rnn* rnn = NULL;
  OK(tenon_rnn_create(TENON_CELL_RELU, &weights, 1, TENON_DIRECTION_FORWARD, TENON_ORDER_BATCH_FEATURES_TIME, &rnn));
  OK(tenon_rnn_run(rnn, x, NULL, NULL, INTS(2), 1, NULL, &result, NULL));
  CHECK(sumOf(result) == 5);
  tenon_rnn_free(rnn);
}

static void files(void) {
  tensor x = counting();
  const char* const key = "by";
  const char* const* names = NULL;
  const char* value = NULL;
  size_t count = 0;
  tenon_file* file = NULL;
  const tenon_save_options options = {
      .metadata_keys = &key, .metadata_values = &key, .metadata_count = 1, .compress = false, .shard_bytes = 0};
  OK(tenon_save("c.safetensors", &key, &x, 1, &options));
  OK(tenon_file_open("c.safetensors", &file));
  OK(tenon_file_names(file, &names, &count));
  OK(tenon_file_metadata(file, key, &value));
  CHECK(count == 1 && strcmp(value, key) == 0);
  GIVES(10, tenon_file_load, file, names[0], TENON_SAME_DTYPE, NULL);
  tenon_file_free(file);
  CHECK(tenon_file_from_memory("short", 5, &file) == TENON_FILE_ERROR);
  OK(tenon_save_raw("c.raw", x));
  GIVES(4, tenon_load_raw, "c.raw", INTS(4), 1, TENON_FLOAT32, TENON_BOOL, NULL);
}

static tenon_status doubleIt(void* calls, const tensor* inputs, tenon_tensor** results) {
  countCall(calls);
  return tenon_add(inputs[0], inputs[0], results);
}

static void models(void) {
  tensor x = filled(2, INTS(1, 3), 1, TENON_FLOAT32);
  int calls = 0;
  tenon_compiled* compiled = NULL;
  OK(tenon_compile(doubleIt, &calls, 1, 1, 0, &compiled));
  GIVES(6, tenon_compiled_call, compiled, &x);
  OK(tenon_compiled_call_into(compiled, (tensor[]){result}, &result));
  CHECK(sumOf(result) == 12 && calls == 1);
  tenon_compiled_free(compiled);

  const char* const* names = NULL;
  size_t count = 0;
  tenon_model* model = NULL;
  CHECK(tenon_model_from_memory("short", 5, "cpu", ".", &model) == TENON_FILE_ERROR);
  OK(tenon_model_open("affine.onnx", NULL, &model));
  OK(tenon_model_outputs(model, &names, &count));
  CHECK(count == 1 && strcmp(names[0], "y") == 0);
  OK(tenon_model_inputs(model, &names, &count));
  GIVES(15, tenon_model_run, model, names, &x, count);
  tenon_model_free(model);
}

int main(void) {
  constants();
  runtime();
  elementwise();
  others();
  layers();
  files();
  models();
  return 0;
}
