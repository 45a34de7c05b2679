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

/** `outputs` has a place for each of the model's, in their order. */
tenon_status tenon_model_run(const tenon_model* model, const char* const* names, const tenon_tensor* const* inputs,
                             size_t count, tenon_tensor** outputs);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
