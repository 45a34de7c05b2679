#include <tenon/onnx.h>
#include <tenon/onnx.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

struct tenon_model {
  explicit tenon_model(const onnx::Model& model) : value(model) {
    for (const onnx::Port& port : value.summary().inputs) {
      if (!port.hasDefault) inputs.push_back(port.name.c_str());
    }
    for (const onnx::Port& port : value.summary().outputs) outputs.push_back(port.name.c_str());
  }

  onnx::Model value;
  std::vector<const char*> inputs;
  std::vector<const char*> outputs;
};

namespace {

void giveNames(const std::vector<const char*>& all, const char* const** names, size_t* count) {
  required(names);
  *required(count) = all.size();
  *names = all.data();
}

}  // namespace

tenon_status tenon_model_open(const char* path, const char* device, tenon_model** result) {
  return give(result, [&] { return onnx::Model(required(path), deviceNamed(device)); });
}

tenon_status tenon_model_from_memory(const void* bytes, size_t size, const char* device, const char* folder,
                                     tenon_model** result) {
  return give(result, [&] {
    return onnx::Model::fromMemory(list(static_cast<const std::byte*>(bytes), size), deviceNamed(device),
                                   folder != nullptr ? std::optional(folder) : std::nullopt);
  });
}

void tenon_model_free(tenon_model* model) { delete model; }

tenon_status tenon_model_inputs(const tenon_model* model, const char* const** names, size_t* count) {
  return attempt([&] { giveNames(required(model)->inputs, names, count); });
}

tenon_status tenon_model_outputs(const tenon_model* model, const char* const** names, size_t* count) {
  return attempt([&] { giveNames(required(model)->outputs, names, count); });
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
