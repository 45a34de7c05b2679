#include <tenon/compile.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

struct tenon_compiled {
  CompiledFunction value;
  size_t inputCount;
  size_t resultCount;
};

tenon_status tenon_compile(tenon_function function, void* context, size_t input_count, size_t result_count,
                           size_t capacity, tenon_compiled** result) {
  const auto call = [=](std::span<const Tensor> given) {
    Handles inputs(input_count);
    Handles results(result_count);
    giveEach(given, inputs.data());
    throwUnlessOk(function(context, inputs.data(), results.data()));
    return tensors(results.data(), result_count);
  };
  return attempt([&] {
    required(function);
    required(result);
    *result = new tenon_compiled{CompiledFunction(call, capacity == 0 ? CompileOptions() : CompileOptions{capacity}),
                                 input_count, result_count};
  });
}

void tenon_compiled_free(tenon_compiled* compiled) { delete compiled; }

tenon_status tenon_compiled_call(const tenon_compiled* compiled, const tenon_tensor* const* inputs,
                                 tenon_tensor** results) {
  return attempt([&] {
    if (required(compiled)->resultCount > 0) required(results);
    giveEach(compiled->value(tensors(inputs, compiled->inputCount)), results);
  });
}

tenon_status tenon_compiled_call_into(const tenon_compiled* compiled, const tenon_tensor* const* inputs,
                                      tenon_tensor* const* outputs) {
  return attempt([&] {
    of(compiled).into(tensors(inputs, required(compiled)->inputCount),
                      tensors(outputs, required(compiled)->resultCount));
  });
}
