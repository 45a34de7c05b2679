/* Tenon's C API, for C and for other languages' foreign-function interfaces.
 *
 * - A function that can fail returns a status, and writes its results only on success. No exception leaves it.
 * - The caller owns each handle that it is given, and frees it once. Freeing null does nothing.
 * - A device is a string such as "cpu" or "cuda:1"; null is the default device. Strings are UTF-8.
 * - A pointer may be null only where its comment says so, or where its count is 0.
 * - The structs and the constants' values never change.
 * - Each function does what its C++ namesake does, and those headers have the details.
 */
#ifndef TENON_TENON_H
#define TENON_TENON_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tenon/version.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct tenon_tensor tenon_tensor;
typedef struct tenon_stream tenon_stream;
typedef struct tenon_file tenon_file;
typedef struct tenon_generator tenon_generator;
typedef struct tenon_rnn tenon_rnn;
typedef struct tenon_compiled tenon_compiled;
struct DLManagedTensorVersioned;

/* Errors */

typedef int32_t tenon_status;
enum {
  TENON_OK = 0,
  TENON_SHAPE_ERROR = 1,
  TENON_DTYPE_ERROR = 2,
  TENON_INDEX_ERROR = 3,
  TENON_VALUE_ERROR = 4,
  TENON_DEVICE_ERROR = 5,
  TENON_OUT_OF_MEMORY_ERROR = 6,
  TENON_FILE_ERROR = 7,
  TENON_UNSUPPORTED_ERROR = 8,
  TENON_BACKEND_ERROR = 9
};

/** The message of this thread's last failure. It lasts until the next one. */
const char* tenon_last_error(void);

const char* tenon_version(void);

/* Dtypes */

typedef int32_t tenon_dtype;
enum {
  TENON_SAME_DTYPE = -1, /**< For `tenon_to` and loading: that of the source. */
  TENON_BOOL = 0,
  TENON_INT8 = 1,
  TENON_INT16 = 2,
  TENON_INT32 = 3,
  TENON_INT64 = 4,
  TENON_UINT8 = 5,
  TENON_UINT16 = 6,
  TENON_UINT32 = 7,
  TENON_UINT64 = 8,
  TENON_FLOAT16 = 9,
  TENON_BFLOAT16 = 10,
  TENON_FLOAT32 = 11,
  TENON_FLOAT64 = 12,
  TENON_FLOAT8_E4M3FN = 13,
  TENON_FLOAT8_E5M2 = 14
};

/* Devices and streams */

/** Opens a device, or the first usable one of a list, and gives its own name, which lasts for the process. */
tenon_status tenon_device_open(const char* device, const char** name);
tenon_status tenon_device_synchronize(const char* device);
tenon_status tenon_set_memory_limit(const char* device, int64_t bytes); /**< A negative number lifts the limit. */
tenon_status tenon_release_cached_memory(const char* device);
tenon_status tenon_set_thread_count(int32_t count);

tenon_status tenon_stream_create(const char* device, tenon_stream** result);
void tenon_stream_free(tenon_stream* stream);
tenon_status tenon_stream_synchronize(const tenon_stream* stream);

/** Holds later work on `stream` back until what `other` has been given so far is done. */
tenon_status tenon_stream_wait(const tenon_stream* stream, const tenon_stream* other);

/** Between these two, the calling thread's work on the stream's device goes to that stream. Pairs nest. */
tenon_status tenon_stream_push(const tenon_stream* stream);
tenon_status tenon_stream_pop(void);

/* Tensors */

tenon_status tenon_empty(const int64_t* shape, size_t rank, tenon_dtype dtype, const char* device,
                         tenon_tensor** result);
tenon_status tenon_full(const int64_t* shape, size_t rank, double value, tenon_dtype dtype, const char* device,
                        tenon_tensor** result);
tenon_status tenon_arange(double start, double stop, double step, tenon_dtype dtype, const char* device,
                          tenon_tensor** result);

/** A host tensor whose copies to and from `device` are asynchronous. */
tenon_status tenon_pinned(const int64_t* shape, size_t rank, tenon_dtype dtype, const char* device,
                          tenon_tensor** result);

/** A tensor over outside memory. Null `strides` are row-major. Unless it is null, `deleter(context)` is called once the
 * last view and queued work are gone; it is not called after a failure. */
tenon_status tenon_wrap(void* data, const int64_t* shape, const int64_t* strides, size_t rank, tenon_dtype dtype,
                        const char* device, void (*deleter)(void*), void* context, tenon_tensor** result);

/** Other views of its storage, and queued work, are not affected. */
void tenon_tensor_free(tenon_tensor* tensor);

typedef struct tenon_tensor_info {
  size_t rank;
  const int64_t* shape;   /**< It lasts as long as the handle. */
  const int64_t* strides; /**< Likewise. In elements. */
  int64_t size;
  tenon_dtype dtype;
  const char* device;
} tenon_tensor_info;

tenon_status tenon_describe(const tenon_tensor* tensor, tenon_tensor_info* info);

/* copyCast. A range counts elements in row-major order, and host memory may have any alignment. */

tenon_status tenon_copy_cast(tenon_tensor* target, const tenon_tensor* source);
tenon_status tenon_copy_cast_from_host(tenon_tensor* target, const void* source, tenon_dtype dtype, int64_t count,
                                       int64_t offset);
tenon_status tenon_copy_cast_to_host(const tenon_tensor* source, void* target, tenon_dtype dtype, int64_t count,
                                     int64_t offset);

/** A row-major copy. Here a null device is the tensor's own. */
tenon_status tenon_to(const tenon_tensor* x, const char* device, tenon_dtype dtype, tenon_tensor** result);

/* Views. `tenon_reshape` copies where it must. */

tenon_status tenon_reshape(const tenon_tensor* x, const int64_t* shape, size_t rank, tenon_tensor** result);
tenon_status tenon_expand(const tenon_tensor* x, const int64_t* shape, size_t rank, tenon_tensor** result);
tenon_status tenon_permute(const tenon_tensor* x, const int64_t* axes, size_t count, tenon_tensor** result);
tenon_status tenon_select(const tenon_tensor* x, int32_t axis, int64_t index, tenon_tensor** result);

/** Python's `start:stop:step`. Bounds past an end stop there, so INT64_MAX and INT64_MIN reach the ends. */
tenon_status tenon_slice(const tenon_tensor* x, int32_t axis, int64_t start, int64_t stop, int64_t step,
                         tenon_tensor** result);

/* Files: npy, npz, safetensors and its shards */

tenon_status tenon_file_open(const char* path, tenon_file** result);

/** `bytes` must outlive the handle. */
tenon_status tenon_file_from_memory(const void* bytes, size_t size, tenon_file** result);
void tenon_file_free(tenon_file* file);

/** The sorted names, or one value of the metadata, which is null if there is none. They last as long as the handle. */
tenon_status tenon_file_names(const tenon_file* file, const char* const** names, size_t* count);
tenon_status tenon_file_metadata(const tenon_file* file, const char* key, const char** value);

tenon_status tenon_file_load(const tenon_file* file, const char* name, tenon_dtype dtype, const char* device,
                             tenon_tensor** result);

/** Zeros, and a null pointer to the whole, give the defaults. */
typedef struct tenon_save_options {
  const char* const* metadata_keys;
  const char* const* metadata_values;
  size_t metadata_count;
  bool compress;
  int64_t shard_bytes;
} tenon_save_options;

/** The format is the one that the path's ending names. */
tenon_status tenon_save(const char* path, const char* const* names, const tenon_tensor* const* tensors, size_t count,
                        const tenon_save_options* options);

tenon_status tenon_load_raw(const char* path, const int64_t* shape, size_t rank, tenon_dtype stored, tenon_dtype dtype,
                            const char* device, tenon_tensor** result);
tenon_status tenon_save_raw(const char* path, const tenon_tensor* tensor);

/* DLPack. A stream is a cudaStream_t, 1 for the legacy default stream, or -1 for no ordering, as on the host. */

/** The stream that a producer must order after its own work. */
tenon_status tenon_dlpack_stream(const char* device, intptr_t* stream);

/** It takes ownership of `managed`, even if it fails. */
tenon_status tenon_from_dlpack(struct DLManagedTensorVersioned* managed, tenon_tensor** result);

/** The consumer's `stream` is made to wait for the tensor. */
tenon_status tenon_to_dlpack(const tenon_tensor* tensor, intptr_t stream, struct DLManagedTensorVersioned** result);

/* Element-wise ops. Operands broadcast; for a number, use a tensor of rank 0. */

tenon_status tenon_negative(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_abs(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_sign(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_floor(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_ceil(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_round(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_sqrt(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_rsqrt(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_reciprocal(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_exp(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_expm1(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_log(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_log1p(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_sin(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_cos(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_tanh(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_erf(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_isnan(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_isinf(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_logical_not(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_bitwise_invert(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_relu(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_sigmoid(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_hard_swish(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_silu(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_gelu(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_gelu_tanh(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_softplus(const tenon_tensor* x, tenon_tensor** result);
tenon_status tenon_mish(const tenon_tensor* x, tenon_tensor** result);

tenon_status tenon_add(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_subtract(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_multiply(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_divide(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_floor_divide(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_remainder(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_pow(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_minimum(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_maximum(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_equal(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_not_equal(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_less(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_less_equal(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_greater(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_greater_equal(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_logical_and(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_logical_or(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_logical_xor(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_bitwise_and(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_bitwise_or(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_bitwise_xor(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_bitwise_left_shift(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_bitwise_right_shift(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_prelu(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);

tenon_status tenon_where(const tenon_tensor* condition, const tenon_tensor* a, const tenon_tensor* b,
                         tenon_tensor** result);
tenon_status tenon_clip(const tenon_tensor* x, const tenon_tensor* low, const tenon_tensor* high,
                        tenon_tensor** result);
tenon_status tenon_leaky_relu(const tenon_tensor* x, double slope, tenon_tensor** result);
tenon_status tenon_elu(const tenon_tensor* x, double alpha, tenon_tensor** result);
tenon_status tenon_hard_sigmoid(const tenon_tensor* x, double slope, double offset, tenon_tensor** result);

/** In place: `y = alpha * x + beta * y`. */
tenon_status tenon_axpby(double alpha, const tenon_tensor* x, double beta, tenon_tensor* y);

/* Reductions. Null `axes` are all of them. */

tenon_status tenon_sum(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, tenon_tensor** result);
tenon_status tenon_prod(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims,
                        tenon_tensor** result);
tenon_status tenon_mean(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims,
                        tenon_tensor** result);
tenon_status tenon_min(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, tenon_tensor** result);
tenon_status tenon_max(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, tenon_tensor** result);
tenon_status tenon_logsumexp(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims,
                             tenon_tensor** result);
tenon_status tenon_any(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, tenon_tensor** result);
tenon_status tenon_all(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, tenon_tensor** result);
tenon_status tenon_var(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, double correction,
                       tenon_tensor** result);
tenon_status tenon_std(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, double correction,
                       tenon_tensor** result);

/* Along one axis */

tenon_status tenon_argmin(const tenon_tensor* x, int32_t axis, bool keep_dims, tenon_tensor** result);
tenon_status tenon_argmax(const tenon_tensor* x, int32_t axis, bool keep_dims, tenon_tensor** result);
tenon_status tenon_cumulative_sum(const tenon_tensor* x, int32_t axis, tenon_tensor** result);
tenon_status tenon_softmax(const tenon_tensor* x, int32_t axis, tenon_tensor** result);
tenon_status tenon_log_softmax(const tenon_tensor* x, int32_t axis, tenon_tensor** result);
tenon_status tenon_sort(const tenon_tensor* x, int32_t axis, bool descending, tenon_tensor** result);
tenon_status tenon_argsort(const tenon_tensor* x, int32_t axis, bool descending, tenon_tensor** result);
tenon_status tenon_topk(const tenon_tensor* x, int64_t k, int32_t axis, bool largest, tenon_tensor** values,
                        tenon_tensor** indices);
tenon_status tenon_take(const tenon_tensor* x, const tenon_tensor* indices, int32_t axis, tenon_tensor** result);
tenon_status tenon_take_along_axis(const tenon_tensor* x, const tenon_tensor* indices, int32_t axis,
                                   tenon_tensor** result);
tenon_status tenon_scatter(const tenon_tensor* x, const tenon_tensor* indices, const tenon_tensor* updates,
                           int32_t axis, tenon_tensor** result);
tenon_status tenon_scatter_add(const tenon_tensor* x, const tenon_tensor* indices, const tenon_tensor* updates,
                               int32_t axis, tenon_tensor** result);
tenon_status tenon_concat(const tenon_tensor* const* parts, size_t count, int32_t axis, tenon_tensor** result);
tenon_status tenon_stack(const tenon_tensor* const* parts, size_t count, int32_t axis, tenon_tensor** result);

/* Other ops */

tenon_status tenon_matmul(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result);
tenon_status tenon_tile(const tenon_tensor* x, const int64_t* repeats, size_t count, tenon_tensor** result);
tenon_status tenon_tril(const tenon_tensor* x, int64_t diagonal, tenon_tensor** result);
tenon_status tenon_triu(const tenon_tensor* x, int64_t diagonal, tenon_tensor** result);

typedef int32_t tenon_pad_mode;
enum { TENON_PAD_CONSTANT = 0, TENON_PAD_REFLECT = 1, TENON_PAD_EDGE = 2 };

/** Pads the last `count` axes. */
tenon_status tenon_pad(const tenon_tensor* x, const int64_t* before, const int64_t* after, size_t count,
                       tenon_pad_mode mode, double value, tenon_tensor** result);

tenon_status tenon_generator_create(uint64_t seed, uint64_t position, tenon_generator** result);
void tenon_generator_free(tenon_generator* generator);
tenon_status tenon_generator_position(const tenon_generator* generator, uint64_t* position);

tenon_status tenon_uniform(tenon_generator* generator, const int64_t* shape, size_t rank, double low, double high,
                           tenon_dtype dtype, const char* device, tenon_tensor** result);
tenon_status tenon_normal(tenon_generator* generator, const int64_t* shape, size_t rank, double mean, double deviation,
                          tenon_dtype dtype, const char* device, tenon_tensor** result);
tenon_status tenon_integers(tenon_generator* generator, const int64_t* shape, size_t rank, int64_t low, int64_t high,
                            tenon_dtype dtype, const char* device, tenon_tensor** result);

/* Layers. A `bias`, and a norm's `weight`, may be null. */

typedef int32_t tenon_activation;
enum {
  TENON_ACTIVATION_NONE = 0,
  TENON_ACTIVATION_RELU = 1,
  TENON_ACTIVATION_GELU = 2,
  TENON_ACTIVATION_GELU_TANH = 3,
  TENON_ACTIVATION_SILU = 4,
  TENON_ACTIVATION_SIGMOID = 5,
  TENON_ACTIVATION_TANH = 6
};

tenon_status tenon_linear(const tenon_tensor* x, const tenon_tensor* weight, const tenon_tensor* bias,
                          tenon_activation activation, tenon_tensor** result);

/** Over `axis` and those after it. */
tenon_status tenon_layer_norm(const tenon_tensor* x, const tenon_tensor* weight, const tenon_tensor* bias,
                              double epsilon, int32_t axis, tenon_tensor** result);
tenon_status tenon_rms_norm(const tenon_tensor* x, const tenon_tensor* weight, const tenon_tensor* bias, double epsilon,
                            int32_t axis, tenon_tensor** result);

tenon_status tenon_batch_norm(const tenon_tensor* x, const tenon_tensor* mean, const tenon_tensor* variance,
                              const tenon_tensor* weight, const tenon_tensor* bias, double epsilon,
                              tenon_tensor** result);
tenon_status tenon_instance_norm(const tenon_tensor* x, const tenon_tensor* weight, const tenon_tensor* bias,
                                 double epsilon, tenon_tensor** result);
tenon_status tenon_group_norm(const tenon_tensor* x, int64_t groups, const tenon_tensor* weight,
                              const tenon_tensor* bias, double epsilon, tenon_tensor** result);

/** A value for each spatial axis. Zeros, and a null pointer to the whole, give the defaults. */
typedef struct tenon_windows {
  int64_t stride[3];
  int64_t dilation[3];
  int64_t pad_before[3];
  int64_t pad_after[3];
  int64_t output_padding[3]; /**< For `tenon_conv_transpose`. */
  bool pad_same;
  bool ceil_mode;         /**< For pooling. */
  bool count_exclude_pad; /**< For an average: the padding does not count. */
} tenon_windows;

tenon_status tenon_conv(const tenon_tensor* x, const tenon_tensor* weight, const tenon_tensor* bias,
                        const tenon_windows* windows, int64_t groups, tenon_activation activation,
                        tenon_tensor** result);
tenon_status tenon_conv_transpose(const tenon_tensor* x, const tenon_tensor* weight, const tenon_tensor* bias,
                                  const tenon_windows* windows, int64_t groups, tenon_activation activation,
                                  tenon_tensor** result);

/** `kernel` and `sizes` have `count` values: one, or one for each spatial axis. */
tenon_status tenon_max_pool(const tenon_tensor* x, const int64_t* kernel, size_t count, const tenon_windows* windows,
                            tenon_tensor** result);
tenon_status tenon_average_pool(const tenon_tensor* x, const int64_t* kernel, size_t count,
                                const tenon_windows* windows, tenon_tensor** result);
tenon_status tenon_adaptive_max_pool(const tenon_tensor* x, const int64_t* sizes, size_t count, tenon_tensor** result);
tenon_status tenon_adaptive_average_pool(const tenon_tensor* x, const int64_t* sizes, size_t count,
                                         tenon_tensor** result);

typedef int32_t tenon_interpolation;
enum { TENON_INTERPOLATION_NEAREST = 0, TENON_INTERPOLATION_LINEAR = 1, TENON_INTERPOLATION_LINEAR_ALIGNED = 2 };

tenon_status tenon_interpolate(const tenon_tensor* x, const int64_t* sizes, size_t count, tenon_interpolation mode,
                               tenon_tensor** result);

typedef int32_t tenon_cell;
enum {
  TENON_CELL_LSTM = 0,
  TENON_CELL_GRU = 1,
  TENON_CELL_GRU_RESET_BEFORE = 2,
  TENON_CELL_TANH = 3,
  TENON_CELL_RELU = 4
};

typedef int32_t tenon_direction;
enum { TENON_DIRECTION_FORWARD = 0, TENON_DIRECTION_BACKWARD = 1, TENON_DIRECTION_BOTH = 2 };

typedef int32_t tenon_sequence_order;
enum { TENON_ORDER_TIME_BATCH_FEATURES = 0, TENON_ORDER_BATCH_TIME_FEATURES = 1, TENON_ORDER_BATCH_FEATURES_TIME = 2 };

/** One direction of one layer, as PyTorch orders it. */
typedef struct tenon_rnn_weights {
  const tenon_tensor* input;
  const tenon_tensor* recurrent;
  const tenon_tensor* input_bias;
  const tenon_tensor* recurrent_bias;
} tenon_rnn_weights;

/** `weights` go layer by layer, forward before backward. */
tenon_status tenon_rnn_create(tenon_cell cell, const tenon_rnn_weights* weights, size_t count,
                              tenon_direction direction, tenon_sequence_order order, tenon_rnn** result);
void tenon_rnn_free(tenon_rnn* rnn);

/** `hidden` and `cell` may be null for zeros, and `lengths` for whole sequences. Any result may be null, if it is not
 * wanted. `*next_cell` is null unless the network is an LSTM. */
tenon_status tenon_rnn_run(const tenon_rnn* rnn, const tenon_tensor* x, const tenon_tensor* hidden,
                           const tenon_tensor* cell, const int64_t* lengths, size_t count, tenon_tensor** output,
                           tenon_tensor** next_hidden, tenon_tensor** next_cell);

/* Compiled functions */

/** It leaves a new handle in each place of `results`, which Tenon frees, and frees every other handle that it makes.
 * If it returns a failure, the call that ran it fails with that status and the thread's last message. */
typedef tenon_status (*tenon_function)(void* context, const tenon_tensor* const* inputs, tenon_tensor** results);

/** `context` may be null, and must last as long as the result. A `capacity` of 0 gives the default. */
tenon_status tenon_compile(tenon_function function, void* context, size_t input_count, size_t result_count,
                           size_t capacity, tenon_compiled** result);
void tenon_compiled_free(tenon_compiled* compiled);

/** The arrays have the lengths that `tenon_compile` was given. */
tenon_status tenon_compiled_call(const tenon_compiled* compiled, const tenon_tensor* const* inputs,
                                 tenon_tensor** results);
tenon_status tenon_compiled_call_into(const tenon_compiled* compiled, const tenon_tensor* const* inputs,
                                      tenon_tensor* const* outputs);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
