#include <tenon/onnx.h>
#include <tenon/onnx.hpp>

#include "onnx_handles.hpp"

using namespace tenon;
using namespace tenon::c;

struct tenon_model {
  struct Port {
    explicit Port(const onnx::Port& port)
        : dtype(port.dtype ? static_cast<tenon_dtype>(*port.dtype) : TENON_SAME_DTYPE) {
      if (!port.shape) return;
      for (const onnx::Dimension& dimension : *port.shape) extents.push_back(dimension.extent.value_or(-1));
      extents.push_back(0);
    }

    tenon_dtype dtype;
    std::vector<std::int64_t> extents;  // With a spare one at the end, so that a scalar's shape is not null.
  };

  explicit tenon_model(const onnx::Model& model) : value(model) {
    for (const onnx::Port& port : value.summary().inputs) {
      if (!port.hasDefault) inputs.push_back(port.name.c_str());
    }
    for (const onnx::Port& port : value.summary().outputs) outputs.push_back(port.name.c_str());
    for (const auto& entry : value.summary().metadata) keys.push_back(entry.first.c_str());
    for (const auto* const side : {&value.summary().inputs, &value.summary().outputs}) {
      for (const onnx::Port& port : *side) ports.try_emplace(port.name, port);
    }
  }

  onnx::Model value;
  std::vector<const char*> inputs;
  std::vector<const char*> outputs;
  std::vector<const char*> keys;
  std::map<std::string_view, Port> ports;
};

tenon_status tenon_model_open(const char* path, const char* device, tenon_model** result) {
  const tenon_model_options defaults;
  return tenon_model_open_with(path, device, &defaults, result);
}

tenon_status tenon_model_open_with(const char* path, const char* device, const tenon_model_options* options,
                                   tenon_model** result) {
  return give(result, [&] { return onnx::Model(required(path), deviceNamed(device), of(options)); });
}

tenon_status tenon_model_from_memory(const void* bytes, size_t size, const char* device, const char* folder,
                                     tenon_model** result) {
  const tenon_model_options defaults;
  return tenon_model_from_memory_with(bytes, size, device, folder, &defaults, result);
}

tenon_status tenon_model_from_memory_with(const void* bytes, size_t size, const char* device, const char* folder,
                                          const tenon_model_options* options, tenon_model** result) {
  return give(result, [&] {
    return onnx::Model::fromMemory(list(static_cast<const std::byte*>(bytes), size), deviceNamed(device),
                                   folder != nullptr ? std::optional(folder) : std::nullopt, of(options));
  });
}

void tenon_model_free(tenon_model* model) { delete model; }

tenon_status tenon_model_inputs(const tenon_model* model, const char* const** names, size_t* count) {
  return attempt([&] { giveNames(required(model)->inputs, names, count); });
}

tenon_status tenon_model_outputs(const tenon_model* model, const char* const** names, size_t* count) {
  return attempt([&] { giveNames(required(model)->outputs, names, count); });
}

tenon_status tenon_model_port(const tenon_model* model, const char* name, tenon_dtype* dtype, const int64_t** shape,
                              size_t* rank) {
  return attempt([&] {
    const auto found = required(model)->ports.find(required(name));
    if (found == model->ports.end()) throw ValueError(std::string("the model has no input or output '") + name + "'");
    const tenon_model::Port& port = found->second;
    const bool hasShape = !port.extents.empty();
    std::tie(*required(dtype), *required(shape), *required(rank)) =
        std::tuple(port.dtype, hasShape ? port.extents.data() : nullptr, hasShape ? port.extents.size() - 1 : 0);
  });
}

tenon_status tenon_model_run(const tenon_model* model, const char* const* names, const tenon_tensor* const* inputs,
                             size_t count, tenon_tensor** outputs) {
  return attempt([&] {
    required(outputs);
    const onnx::Tensors named = of(model).run(byName("run", names, inputs, count));
    std::vector<Tensor> results;
    for (const onnx::Port& port : of(model).summary().outputs) results.push_back(named.at(port.name));
    giveEach(results, outputs);
  });
}

tenon_status tenon_model_run_for(const tenon_model* model, const char* const* names, const tenon_tensor* const* inputs,
                                 size_t count, const char* const* output_names, tenon_tensor** outputs,
                                 size_t output_count, tenon_cancel_check is_cancelled, void* context) {
  return attempt([&] {
    if (output_count == 0) throw ValueError("run: no output is named");
    onnx::RunOptions options;
    for (size_t i = 0; i < output_count; ++i) {
      const std::string name = required(required(output_names)[i]);
      if (std::ranges::count(options.outputs, name) > 0) throw ValueError("run: the name '" + name + "' occurs twice");
      options.outputs.push_back(name);
      if (required(outputs)[i] != nullptr) options.out.emplace(name, of(outputs[i]));
    }
    if (is_cancelled != nullptr) options.isCancelled = [=] { return is_cancelled(context); };
    const onnx::Tensors named = of(model).run(byName("run", names, inputs, count), options);
    Handles made(output_count);
    for (size_t i = 0; i < output_count; ++i)
      made[i] = outputs[i] == nullptr ? new tenon_tensor{named.at(output_names[i])} : nullptr;
    for (size_t i = 0; i < output_count; ++i) {
      if (outputs[i] == nullptr) outputs[i] = std::exchange(made[i], nullptr);
    }
  });
}

tenon_status tenon_model_metadata(const tenon_model* model, const char* key, const char** value) {
  return attempt([&] {
    const auto& metadata = of(model).summary().metadata;
    const auto found = metadata.find(required(key));
    *required(value) = found != metadata.end() ? found->second.c_str() : nullptr;
  });
}

tenon_status tenon_model_metadata_keys(const tenon_model* model, const char* const** keys, size_t* count) {
  return attempt([&] { giveNames(required(model)->keys, keys, count); });
}

tenon_status tenon_model_origin(const tenon_model* model, const char** producer, const char** description,
                                int64_t* version) {
  return attempt([&] {
    const onnx::Summary& summary = of(model).summary();
    if (producer != nullptr) *producer = summary.producer.c_str();
    if (description != nullptr) *description = summary.description.c_str();
    if (version != nullptr) *version = summary.version;
  });
}
