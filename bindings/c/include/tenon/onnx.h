/* The C API of libtenon-onnx. It follows the rules of tenon.h, and <tenon/onnx.hpp> has the details. */
#ifndef TENON_ONNX_H
#define TENON_ONNX_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */

#include <tenon/tenon.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct tenon_model tenon_model;

tenon_status tenon_model_open(const char* path, const char* device, tenon_model** result);

/** `folder`, which may be null, is where external data is. */
tenon_status tenon_model_from_memory(const void* bytes, size_t size, const char* device, const char* folder,
                                     tenon_model** result);
void tenon_model_free(tenon_model* model);

/** The names last as long as the model. The inputs are those that must be given. */
tenon_status tenon_model_inputs(const tenon_model* model, const char* const** names, size_t* count);
tenon_status tenon_model_outputs(const tenon_model* model, const char* const** names, size_t* count);

/** What the model declares of an input or an output. An extent that may vary is -1. If it declares no dtype, that is
 * TENON_SAME_DTYPE; if no shape, that is null. The shape lasts as long as the model. */
tenon_status tenon_model_port(const tenon_model* model, const char* name, tenon_dtype* dtype, const int64_t** shape,
                              size_t* rank);

/** `outputs` has a place for each of the model's, in their order. */
tenon_status tenon_model_run(const tenon_model* model, const char* const* names, const tenon_tensor* const* inputs,
                             size_t count, tenon_tensor** outputs);

/** The value of a key in the model's metadata, or null if it has none. Keys and values last as long as the model. */
tenon_status tenon_model_metadata(const tenon_model* model, const char* key, const char** value);
tenon_status tenon_model_metadata_keys(const tenon_model* model, const char* const** keys, size_t* count);

/** Each place may be null. */
tenon_status tenon_model_origin(const tenon_model* model, const char** producer, const char** description,
                                int64_t* version);

/** If it gives true, the run fails with TENON_CANCELLED_ERROR. It is called on the running thread. */
typedef bool (*tenon_cancel_check)(void* context);

/** Runs for the outputs that are named. A place in `outputs` that holds a tensor has that written to, and one that is
 * null gets a new handle. `is_cancelled` may be null. */
tenon_status tenon_model_run_for(const tenon_model* model, const char* const* names, const tenon_tensor* const* inputs,
                                 size_t count, const char* const* output_names, tenon_tensor** outputs,
                                 size_t output_count, tenon_cancel_check is_cancelled, void* context);

/* Options */

typedef struct tenon_model_options tenon_model_options;

typedef int32_t tenon_optimization;
enum { TENON_OPTIMIZATION_NONE = 0, TENON_OPTIMIZATION_BASIC = 1, TENON_OPTIMIZATION_FULL = 2 };

typedef int32_t tenon_precision;
enum {
  TENON_PRECISION_FLOAT32 = 0,
  TENON_PRECISION_TF32 = 1,
  TENON_PRECISION_BFLOAT16 = 2,
  TENON_PRECISION_FLOAT16 = 3
};

tenon_status tenon_model_options_create(tenon_model_options** result);
void tenon_model_options_free(tenon_model_options* options);

tenon_status tenon_model_options_set_threads(tenon_model_options* options, int32_t threads);
tenon_status tenon_model_options_set_optimization(tenon_model_options* options, tenon_optimization level);
tenon_status tenon_model_options_skip_pass(tenon_model_options* options, const char* name);
tenon_status tenon_model_options_set_precision(tenon_model_options* options, tenon_precision precision);
/** A negative limit lifts it. */
tenon_status tenon_model_options_set_memory_limit(tenon_model_options* options, int64_t bytes);
tenon_status tenon_model_options_set_seed(tenon_model_options* options, uint64_t seed);
tenon_status tenon_model_options_set_append_in_place(tenon_model_options* options, bool appends);
tenon_status tenon_model_options_set_exact(tenon_model_options* options, bool exact);
/** 0 bits leave the float weights as they are. */
tenon_status tenon_model_options_set_quantization(tenon_model_options* options, int32_t weight_bits,
                                                  bool int8_activations);
tenon_status tenon_model_options_warm_up(tenon_model_options* options, const char* dimension, int64_t min, int64_t max);

/** The options are not needed afterwards. */
tenon_status tenon_model_open_with(const char* path, const char* device, const tenon_model_options* options,
                                   tenon_model** result);
tenon_status tenon_model_from_memory_with(const void* bytes, size_t size, const char* device, const char* folder,
                                          const tenon_model_options* options, tenon_model** result);

/* The application's own operators */

typedef struct tenon_attributes tenon_attributes;

/** An input that the node leaves out is null. It leaves a new handle in each place of `outputs`, which Tenon frees. If
 * it returns a failure, the run fails with that status and the thread's last message. */
typedef tenon_status (*tenon_operator)(void* context, const tenon_attributes* attributes,
                                       const tenon_tensor* const* inputs, size_t input_count, tenon_tensor** outputs);

/** `context` may be null, and must last as long as the models that are opened with these options. */
tenon_status tenon_model_options_add_operator(tenon_model_options* options, const char* domain, const char* name,
                                              tenon_operator function, void* context, size_t output_count);

/** A number, a list of numbers or a tensor, as a new tensor on `cpu`; null if the node has no such attribute. */
tenon_status tenon_attribute_values(const tenon_attributes* attributes, const char* name, tenon_tensor** result);
/** A string, or item `index` of a list of them; null if there is none. It lasts until the operator returns. */
tenon_status tenon_attribute_text(const tenon_attributes* attributes, const char* name, size_t index,
                                  const char** result);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
