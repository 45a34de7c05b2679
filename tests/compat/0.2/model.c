/* A model's options, metadata and runs in C. It leaves its tensors to the system. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tenon/onnx.h>

#define CHECK(condition) check(condition, __LINE__)
#define OK(call) CHECK((call) == TENON_OK)

static void check(bool holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d no longer holds; the last error is: %s\n", line, tenon_last_error());
  _Exit(1);
}

static float valueOf(const tenon_tensor* x) {
  float value = 0;
  OK(tenon_copy_cast_to_host(x, &value, TENON_FLOAT32, 1, 0));
  return value;
}

static tenon_status scale(void* calls, const tenon_attributes* attributes, const tenon_tensor* const* inputs,
                          size_t count, tenon_tensor** outputs) {
  const char* mode = NULL;
  tenon_tensor* factor = NULL;
  ++*(int*)calls;
  OK(tenon_attribute_text(attributes, "mode", 0, &mode));
  CHECK(count == 1 && strcmp(mode, "plain") == 0);
  OK(tenon_attribute_text(attributes, "mode", 1, &mode));
  OK(tenon_attribute_values(attributes, "absent", &factor));
  CHECK(mode == NULL && factor == NULL && tenon_attribute_values(attributes, "mode", &factor) == TENON_VALUE_ERROR);
  OK(tenon_attribute_values(attributes, "factor", &factor));
  const int64_t one = 1;
  return tenon_full(&one, 1, valueOf(inputs[0]) * valueOf(factor), TENON_FLOAT32, "cpu", &outputs[0]);
}

static bool isSet(void* flag) { return *(bool*)flag; }

int main(void) {
  int calls = 0;
  tenon_model_options* options = NULL;
  tenon_model* model = NULL;
  OK(tenon_model_options_create(&options));
  CHECK(tenon_model_open_with("custom.onnx", "cpu", options, &model) == TENON_UNSUPPORTED_ERROR);
  CHECK(tenon_model_from_memory_with("", 0, "cpu", NULL, options, &model) == TENON_FILE_ERROR);
  OK(tenon_model_options_set_threads(options, 1));
  OK(tenon_model_options_set_optimization(options, TENON_OPTIMIZATION_BASIC));
  OK(tenon_model_options_skip_pass(options, "merge-repeats"));
  OK(tenon_model_options_set_precision(options, TENON_PRECISION_TF32));
  OK(tenon_model_options_set_memory_limit(options, 1 << 20));
  OK(tenon_model_options_set_seed(options, 1));
  OK(tenon_model_options_set_append_in_place(options, true));
  OK(tenon_model_options_set_quantization(options, 8, true));
  OK(tenon_model_options_set_exact(options, false));
  OK(tenon_model_options_warm_up(options, "n", 1, 1));
  OK(tenon_model_options_add_operator(options, "com.example", "Scale", scale, &calls, 1));
  OK(tenon_model_open_with("custom.onnx", "cpu", options, &model));
  tenon_model_options_free(options);
  CHECK(calls == 1);

  const char* const* keys = NULL;
  const char* text = NULL;
  size_t count = 0;
  int64_t version = 0;
  OK(tenon_model_metadata_keys(model, &keys, &count));
  OK(tenon_model_metadata(model, keys[0], &text));
  CHECK(count == 1 && strcmp(text, "metres") == 0);
  tenon_dtype dtype = TENON_BOOL;
  const int64_t* shape = NULL;
  OK(tenon_model_port(model, "x", &dtype, &shape, &count));
  CHECK(dtype == TENON_FLOAT32 && count == 1 && shape[0] == -1);
  CHECK(tenon_model_port(model, "absent", &dtype, &shape, &count) == TENON_VALUE_ERROR);
  OK(tenon_model_origin(model, &text, NULL, &version));
  CHECK(strcmp(text, "maker") == 0 && version == 7);

  const char* const input = "x";
  const char* const names[] = {"negated", "scaled"};
  const int64_t one = 1;
  tenon_tensor* x = NULL;
  tenon_tensor* outputs[] = {NULL, NULL};
  bool cancelled = false;
  OK(tenon_full(&one, 1, 2, TENON_FLOAT32, "cpu", &x));
  OK(tenon_full(&one, 1, 0, TENON_FLOAT32, "cpu", &outputs[0]));
  const tenon_tensor* const own = outputs[0];
  const tenon_tensor* const inputs[] = {x};
  OK(tenon_model_run_for(model, &input, inputs, 1, names, outputs, 1, NULL, NULL));
  CHECK(outputs[0] == own && valueOf(own) == -2 && calls == 1);
  OK(tenon_model_run_for(model, &input, inputs, 1, names, outputs, 2, isSet, &cancelled));
  CHECK(valueOf(outputs[1]) == 6);
  cancelled = true;
  CHECK(tenon_model_run_for(model, &input, inputs, 1, names, outputs, 2, isSet, &cancelled) == TENON_CANCELLED_ERROR);
  tenon_model_free(model);
  return 0;
}
