#include <array>

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>

#include <tenon/backend/label.hpp>
#include <tenon/backend/run_scope.hpp>
#include <tenon/onnx.hpp>

#include "binding.hpp"
#include "interrupt.hpp"

namespace tenon::python {
namespace {

using Path = std::filesystem::path;

/// A file's text need not be UTF-8.
nb::str textOf(const std::string& bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

struct LoadedModel {
  /// What it was loaded from, for pickling. The operators' functions are held here alone, where the garbage collector
  /// can see them: an object may own a model that calls its method.
  nb::object recipe;
  onnx::Model model;

  const onnx::Model* operator->() const { return &model; }
};

int traverseModel(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<LoadedModel>(self)->recipe.ptr());
  return 0;
}

/// `function` is kept alive by the model.
onnx::CustomOperator operatorOf(nb::handle function) {
  return [function](std::span<const Tensor> inputs, const onnx::Attributes& attributes) {
    const AcquiredGil acquired;
    std::vector<MaybeTensor> given;
    for (const Tensor& input : inputs) given.push_back(input.defined() ? MaybeTensor(input) : std::nullopt);
    return nb::cast<std::vector<Tensor>>(
        callFrom("tenon._operators", "call", function, backend::currentLabel()->text, given, attributes));
  };
}

using Extents = std::variant<std::int64_t, std::pair<std::int64_t, std::int64_t>>;

void openModel(LoadedModel* self, const std::variant<nb::bytes, Path>& source, const DeviceName& device,
               const std::optional<Path>& folder, std::optional<int> threads, const std::string& optimization,
               const std::vector<std::string>& skipPasses, const std::string& precision,
               std::optional<std::int64_t> memoryLimit, const std::optional<std::map<std::string, Extents>>& warmUp,
               const std::optional<std::map<std::pair<std::string, std::string>, nb::callable>>& operators,
               std::optional<std::uint64_t> seed, bool appendInPlace, std::optional<int> weightBits,
               bool int8Activations, bool exact) {
  onnx::ModelOptions options{threads.value_or(0), choose<onnx::Optimization>(optimization, {"none", "basic", "full"}),
                             skipPasses, choose<onnx::Precision>(precision, {"float32", "tf32", "bfloat16", "float16"}),
                             memoryLimit};
  options.seed = seed;
  options.appendInPlace = appendInPlace;
  options.weightBits = weightBits.value_or(0);
  options.int8Activations = int8Activations;
  options.exact = exact;
  for (const auto& [name, extents] : warmUp.value_or(std::map<std::string, Extents>())) {
    const auto* const range = std::get_if<1>(&extents);
    options.warmUp[name] =
        range != nullptr ? onnx::ExtentRange{range->first, range->second} : onnx::ExtentRange{std::get<0>(extents)};
  }
  for (const auto& [name, function] : operators.value_or(std::map<std::pair<std::string, std::string>, nb::callable>()))
    options.operators[name] = operatorOf(function);

  const auto* const bytes = std::get_if<nb::bytes>(&source);
  if (bytes == nullptr) requireExists(std::get<Path>(source));
  const nb::object recipe =
      nb::module_::import_("tenon._pickling")
          .attr("Recipe")(source, "device"_a = device, "folder"_a = folder, "threads"_a = threads,
                          "optimization"_a = optimization, "skip_passes"_a = skipPasses, "precision"_a = precision,
                          "memory_limit"_a = memoryLimit, "warm_up"_a = warmUp, "operators"_a = operators,
                          "seed"_a = seed, "append_in_place"_a = appendInPlace, "weight_bits"_a = weightBits,
                          "int8_activations"_a = int8Activations, "exact"_a = exact || isExact());
  const auto memory = bytes != nullptr ? std::span(static_cast<const std::byte*>(bytes->data()), bytes->size())
                                       : std::span<const std::byte>();
  const std::function<bool()> isInterrupted = InterruptCheck(nb::none());
  const onnx::Model model = [&] {
    const ReleasedGil released;
    const backend::RunScope warmingUp({.isCancelled = &isInterrupted});
    return bytes != nullptr ? onnx::Model::fromMemory(memory, deviceNamed(device), folder, options)
                            : onnx::Model(std::get<Path>(source), deviceNamed(device), options);
  }();
  new (self) LoadedModel{recipe, model};
}

/// The usual kinds of array, without the microseconds that `asarray` takes in Python.
template <class T>
bool borrow(nb::handle value, Tensor& result) {
  nb::ndarray<const T, nb::c_contig, nb::device::cpu> array;
  if (!nb::try_cast(value, array, /*convert=*/false) || reinterpret_cast<std::uintptr_t>(array.data()) % sizeof(T) != 0)
    return false;
  static const Device kHost("cpu");
  result = Tensor::wrap(array.data(), Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()), kDTypeOf<T>, kHost,
                        {.deleter = [array] {}});
  return true;
}

Tensor tensorOf(nb::handle value) {
  Tensor result;
  if (nb::try_cast(value, result, /*convert=*/false) || borrow<float>(value, result) ||
      borrow<std::int64_t>(value, result))
    return result;
  return nb::cast<Tensor>(callFrom("tenon", "asarray", value));
}

using Arrays = std::map<std::string, nb::any>;

/// A list is a sequence where the model takes one, and None an empty optional.
onnx::Values inputsOf(const onnx::Summary& summary, const Arrays& given) {
  onnx::Values inputs;
  for (const auto& [name, value] : given) {
    const bool mayBeOther = value.is_none() || nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value);
    const auto port = mayBeOther ? std::ranges::find(summary.inputs, name, &onnx::Port::name) : summary.inputs.end();
    if (port != summary.inputs.end() && port->isOptional && value.is_none()) continue;
    if (port != summary.inputs.end() && port->isSequence) {
      std::vector<Tensor>& items = inputs.sequences[name];
      for (const nb::handle item : value) items.push_back(tensorOf(item));
    } else {
      inputs.tensors[name] = tensorOf(value);
    }
  }
  return inputs;
}

nb::typed<nb::dict, std::string, nb::any> runModel(const LoadedModel& model, const Arrays& given,
                                                   const std::optional<std::vector<std::string>>& outputs,
                                                   const std::optional<Arrays>& out, const nb::any& cancel) {
  const onnx::Values inputs = inputsOf(model->summary(), given);
  if (outputs && outputs->empty()) throw ValueError("run: no output is named");
  InterruptCheck check(cancel);
  onnx::RunOptions options{outputs.value_or(std::vector<std::string>()), {}, std::ref(check)};
  for (const auto& [name, value] : out.value_or(Arrays())) {
    if (!nb::try_cast(value, options.out[name], /*convert=*/false))
      options.out[name] = nb::cast<Tensor>(callFrom("tenon", "from_dlpack", value));
  }
  onnx::Values results = [&] {
    const ReleasedGil released;
    return model->runValues(inputs, options);
  }();
  auto named = nb::borrow<nb::dict>(nb::cast(std::move(results.tensors)));
  for (auto& [name, items] : results.sequences) named[nb::cast(name)] = std::move(items);
  for (const onnx::Port& port : model->summary().outputs) {
    const bool isWanted = port.isOptional && (!outputs || std::ranges::count(*outputs, port.name) > 0);
    if (isWanted && !named.contains(port.name)) named[nb::cast(port.name)] = nb::none();
  }
  return named;
}

nb::typed<nb::dict, std::string, std::string> metadataOf(const LoadedModel& model) {
  nb::dict result;
  for (const auto& [key, value] : model->summary().metadata) result[textOf(key)] = textOf(value);
  return result;
}

/// Those that must be given.
nb::typed<nb::dict, std::string, onnx::Port> byName(const std::vector<onnx::Port>& ports) {
  nb::dict result;
  for (const onnx::Port& port : ports) {
    if (!port.hasDefault) result[nb::cast(port.name)] = nb::cast(port, nb::rv_policy::copy);
  }
  return result;
}

using Extent = std::optional<std::variant<std::int64_t, std::string>>;

std::optional<nb::typed<nb::tuple, Extent, nb::ellipsis>> shapeOf(const onnx::Port& port) {
  if (!port.shape) return std::nullopt;
  nb::list extents;
  for (const auto& [extent, name] : *port.shape)
    extents.append(extent ? Extent(*extent) : name.empty() ? Extent() : name);
  return nb::tuple(extents);
}

}  // namespace

void bindOnnx(nb::module_& m) {
  nb::class_<onnx::Port>(m, "_Port", "An input or an output, as the model declares it.")
      .def_ro("name", &onnx::Port::name)
      .def_ro("dtype", &onnx::Port::dtype)
      .def_ro("is_sequence", &onnx::Port::isSequence)
      .def_ro("is_optional", &onnx::Port::isOptional)
      .def_prop_ro("shape", shapeOf, "An axis that may vary is its name, or None.")
      .def("__repr__", onnx::describe);
  static const std::array<PyType_Slot, 2> kSlots{{{Py_tp_traverse, reinterpret_cast<void*>(traverseModel)}, {}}};
  nb::class_<LoadedModel>(m, "_Model", "An ONNX model, from its path or its bytes. Threads may share it.",
                          nb::type_slots(kSlots.data()))
      .def("__init__", openModel, "source"_a, "device"_a = nb::none(), nb::kw_only(), "folder"_a = nb::none(),
           "threads"_a = nb::none(), "optimization"_a = "full", "skip_passes"_a = nb::tuple(),
           "precision"_a = "float32", "memory_limit"_a = nb::none(), "warm_up"_a = nb::none(),
           "operators"_a = nb::none(), "seed"_a = nb::none(), "append_in_place"_a = false, "weight_bits"_a = nb::none(),
           "int8_activations"_a = false, "exact"_a = false,
           "`folder` is where the external data of bytes is. docs/onnx-options.md describes the other options.")
      .def("__reduce__", [](const LoadedModel& model) { return nb::borrow<nb::any>(model.recipe.attr("reduce")()); })
      .def_prop_ro("device", [](const LoadedModel& model) { return toString(model->device()); })
      .def_prop_ro("inputs", [](const LoadedModel& model) { return byName(model->summary().inputs); })
      .def_prop_ro("outputs", [](const LoadedModel& model) { return byName(model->summary().outputs); })
      .def_prop_ro("metadata", metadataOf)
      .def_prop_ro("producer", [](const LoadedModel& model) { return textOf(model->summary().producer); })
      .def_prop_ro("description", [](const LoadedModel& model) { return textOf(model->summary().description); })
      .def_prop_ro("version", [](const LoadedModel& model) { return model->summary().version; })
      .def("run", runModel, "inputs"_a, nb::kw_only(), "outputs"_a = nb::none(), "out"_a = nb::none(),
           "cancel"_a = nb::none(),
           "Takes arrays or tensors by name, and gives tensors on the model's device: all, or those in `outputs`. "
           "A sequence is a list, and an empty optional None. `out` has arrays or tensors to write them into. Once the "
           "threading.Event `cancel` is set, it raises InterruptedError.");
}

}  // namespace tenon::python
