#include "onnx_handles.hpp"

using namespace tenon;
using namespace tenon::c;

static_assert(TENON_OPTIMIZATION_FULL == static_cast<int>(onnx::Optimization::Full));
static_assert(TENON_PRECISION_FLOAT16 == static_cast<int>(onnx::Precision::Float16));

struct tenon_attributes {
  const onnx::Attributes& value;
};

tenon_status tenon_model_options_create(tenon_model_options** result) {
  return give(result, [] { return onnx::ModelOptions(); });
}

void tenon_model_options_free(tenon_model_options* options) { delete options; }

tenon_status tenon_model_options_set_threads(tenon_model_options* options, int32_t threads) {
  return attempt([&] { of(options).threads = threads; });
}

tenon_status tenon_model_options_set_optimization(tenon_model_options* options, tenon_optimization level) {
  return attempt([&] { of(options).optimization = enumerator(level, onnx::Optimization::Full); });
}

tenon_status tenon_model_options_skip_pass(tenon_model_options* options, const char* name) {
  return attempt([&] { of(options).skipPasses.emplace_back(required(name)); });
}

tenon_status tenon_model_options_set_precision(tenon_model_options* options, tenon_precision precision) {
  return attempt([&] { of(options).precision = enumerator(precision, onnx::Precision::Float16); });
}

tenon_status tenon_model_options_set_memory_limit(tenon_model_options* options, int64_t bytes) {
  return attempt([&] { of(options).memoryLimit = bytes < 0 ? std::nullopt : std::optional(bytes); });
}

tenon_status tenon_model_options_set_seed(tenon_model_options* options, uint64_t seed) {
  return attempt([&] { of(options).seed = seed; });
}

tenon_status tenon_model_options_set_exact(tenon_model_options* options, bool exact) {
  return attempt([&] { of(options).exact = exact; });
}

tenon_status tenon_model_options_set_quantization(tenon_model_options* options, int32_t weight_bits,
                                                  bool int8_activations) {
  return attempt([&] {
    of(options).weightBits = weight_bits;
    of(options).int8Activations = int8_activations;
  });
}

tenon_status tenon_model_options_set_append_in_place(tenon_model_options* options, bool appends) {
  return attempt([&] { of(options).appendInPlace = appends; });
}

tenon_status tenon_model_options_warm_up(tenon_model_options* options, const char* dimension, int64_t min,
                                         int64_t max) {
  return attempt([&] { of(options).warmUp[required(dimension)] = {min, max}; });
}

tenon_status tenon_model_options_add_operator(tenon_model_options* options, const char* domain, const char* name,
                                              tenon_operator function, void* context, size_t output_count) {
  const auto call = [=](std::span<const Tensor> given, const onnx::Attributes& all) {
    Handles inputs(given.size());
    Handles outputs(output_count);
    for (size_t i = 0; i < given.size(); ++i) inputs[i] = given[i].defined() ? new tenon_tensor{given[i]} : nullptr;
    const tenon_attributes attributes{all};
    throwUnlessOk(function(context, &attributes, inputs.data(), inputs.size(), outputs.data()));
    return tensors(outputs.data(), output_count);
  };
  return attempt([&] {
    required(function);
    of(options).operators[{required(domain), required(name)}] = call;
  });
}

tenon_status tenon_attribute_values(const tenon_attributes* attributes, const char* name, tenon_tensor** result) {
  const auto valuesOf = [&]<class T>(const T& value) -> Tensor {
    if constexpr (std::is_same_v<T, Tensor>) {
      return value.clone();
    } else if constexpr (std::is_arithmetic_v<T>) {
      return full({}, value, {kDTypeOf<T>, "cpu"});
    } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, std::vector<std::string>>) {
      throw ValueError(std::string("the attribute '") + name + "' is text");
    } else {
      return tensor(value, {kDTypeOf<typename T::value_type>, "cpu"});
    }
  };
  return attempt([&] {
    const auto found = of(attributes).find(required(name));
    giveAll({{required(result),
              found != of(attributes).end() ? std::optional(std::visit(valuesOf, found->second)) : std::nullopt}});
  });
}

tenon_status tenon_attribute_text(const tenon_attributes* attributes, const char* name, size_t index,
                                  const char** result) {
  return attempt([&] {
    const auto found = of(attributes).find(required(name));
    std::span<const std::string> texts;
    if (found != of(attributes).end()) {
      const auto* const one = std::get_if<std::string>(&found->second);
      const auto* const many = std::get_if<std::vector<std::string>>(&found->second);
      if (one == nullptr && many == nullptr) throw ValueError(std::string("the attribute '") + name + "' is not text");
      texts = one != nullptr ? std::span(one, 1) : std::span(*many);
    }
    *required(result) = index < texts.size() ? texts[index].c_str() : nullptr;
  });
}
