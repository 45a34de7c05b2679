#include <algorithm>
#include <map>
#include <set>

#include <tenon/backend/tensor_impl.hpp>
#include <tenon/kernels/quantized.hpp>

#include "onnx/weights.hpp"

namespace tenon::onnx {
namespace {

using kernels::PackedWeight;

using Form = WeightForm;

Form formOf(const Instruction& instruction, std::size_t input, const Program& program) {
  const Operator& definition = *instruction.node->definition;
  if (instruction.readsOnHost(input)) return Form::OnHost;
  if (instruction.passesOn() || input != 1 || !definition.weightForm) return Form::Plain;
  NodeInfo node(*instruction.node, program);
  return definition.weightForm(node, program.constants[instruction.inputs[input]]->shape());
}

/// The form of each constant that is used: the one that all its uses on the device agree on, or else the plain one.
std::map<ValueId, Form> formsOf(const Program& program, const Schedule& schedule) {
  std::map<ValueId, Form> forms;
  const auto isStored = [&](ValueId id) { return id != kNoValue && program.constants[id]; };
  const auto note = [&](ValueId id, Form form) {
    Form& agreed = forms.try_emplace(id, form).first->second;
    if (form != Form::OnHost && agreed != form) agreed = agreed == Form::OnHost ? form : Form::Plain;
  };
  for (const Instruction& instruction : schedule.instructions) {
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
      if (isStored(instruction.inputs[i])) note(instruction.inputs[i], formOf(instruction, i, program));
    }
  }
  for (const ValueId id : schedule.outputs) {
    if (isStored(id)) note(id, Form::Plain);
  }
  return forms;
}

class WeightPlacer {
 public:
  WeightPlacer(Program& program, const Placement& placement)
      : program_(program), placement_(placement), device_(placement.device) {}

  Weights place(const std::map<ValueId, Form>& forms, const std::vector<bool>& isNeededOnHost) {
    std::unordered_map<const TensorImpl*, Shared> storages;
    std::vector<Shared*> storageOf(program_.constants.size());
    for (ValueId id = 0; id < program_.constants.size(); ++id) {
      ConstantPtr& constant = program_.constants[id];
      if (!forms.contains(id)) constant.reset();
      if (!constant || constant->reader()) continue;
      storageOf[id] = &storages[&constant->values().impl()];
      storageOf[id]->viewed += std::min(constant->size(), INT64_MAX - storageOf[id]->viewed);
    }
    for (const auto& [id, form] : forms) {
      const ConstantPtr constant = std::move(program_.constants[id]);
      Shared* const shared = storageOf[id];
      const bool staysView = shared != nullptr && shared->viewed > constant->values().impl().capacity();
      Value& value = weights_.values[id];
      value.isConstant = true;
      if (isNeededOnHost[id] || constant->size() <= kMaxShapeValues) value.host = constant->values();
      if (form == Form::OnHost) continue;
      std::optional<Packed::Form> special = quantized(*constant, form);
      if (!special && placement_.packs && !staysView) special = packed(*constant, form);
      if (special) {
        value.packed = std::make_shared<const Packed>(*std::move(special), constant->dtype());
        continue;
      }
      value.device = staysView ? viewOnDevice(constant->values(), shared->placed)
                               : onDevice(*constant, placement_.packs ? form : Form::Plain);
      // A backend may keep a frozen weight in a second order. Float32 products do well enough without.
      if (constant->dtype() != DType::Float32 || form >= Form::Filters) value.device.freeze();
    }
    return std::move(weights_);
  }

 private:
  /// A storage on the host. If constants see its elements more than once, as tied or broadcast ones do, they stay
  /// views.
  struct Shared {
    std::int64_t viewed = 0;
    Tensor placed{};
  };

  void count(std::int64_t elements, DType dtype) {
    weights_.bytes += elements * itemSize(dtype);
    if (weights_.bytes > placement_.maxBytes) fail<OutOfMemoryError>("its weights take more than its memory limit");
  }

  /// In the form that a pass has given it, or as the model's options ask.
  std::optional<Packed::Form> quantized(const Constant& weight, Form form) {
    constexpr std::int64_t kMinExtent = 32;  // A smaller matrix would be mostly padding.
    std::optional<Packed::Form> result;
    if (weight.pack && form != Form::Plain) {
      result = weight.pack(device_);
    } else if (placement_.weightBits != 0 && (form == Form::Rows || form == Form::Columns) &&
               weight.shape().size() == 2 && std::ranges::min(weight.shape()) >= kMinExtent &&
               isFloat(weight.dtype()) && itemSize(weight.dtype()) > 1) {
      const QuantizedMatrix matrix(form == Form::Rows ? weight.read() : weight.read().transpose(),
                                   {placement_.weightBits});
      result = device_ == matrix.device() ? matrix : matrix.to(device_);
    } else {
      return std::nullopt;
    }
    const auto* const matrix = std::get_if<QuantizedMatrix>(&*result);
    if (matrix == nullptr || countedCodes_.insert(&matrix->panels().codes.impl()).second)
      count(Packed{*result, weight.dtype()}.bytes(), DType::UInt8);
    if (matrix != nullptr && placement_.int8Activations) result = matrix->withInt8Activations();
    return result;
  }

  std::optional<Packed::Form> packed(const Constant& weight, Form form) {
    const Shape& stored = weight.shape();
    const bool suits = form == Form::Filters ? stored.size() >= 3 && stored.size() <= 5
                                             : (form == Form::Rows || form == Form::Columns) && stored.size() == 2;
    if (!suits) return std::nullopt;
    std::optional<PackedWeight> panels =
        PackedWeight::make(form == Form::Columns ? Shape{stored[1], stored[0]} : stored, weight.dtype(), device_);
    if (!panels) return std::nullopt;
    count(panels->panels().size(), panels->panels().dtype());
    weight.forEachSlice([&](const Tensor& slice, std::int64_t first) {
      form == Form::Columns ? panels->copyCast(slice.transpose(), 0, first) : panels->copyCast(slice, first);
    });
    return *std::move(panels);
  }

  Tensor viewOnDevice(const Tensor& view, Tensor& placed) {
    if (!placed.defined()) {
      const Tensor flat = view.withLayout({{view.impl().capacity()}, {1}});
      count(flat.size(), flat.dtype());
      placed = device_ == flat.device() ? flat : flat.to(device_);
    }
    return placed.withLayout(view.layout());
  }

  Tensor onDevice(Constant& constant, Form form) {
    count(constant.size(), constant.dtype());
    const Shape& shape = constant.shape();
    const bool isChannelsLast = form >= Form::Filters && shape.size() >= 3 && shape.size() <= 5 &&
                                prefersChannelsLast(device_, constant.dtype());
    if (shape.empty() || (!isChannelsLast && device_ == hostDevice())) {
      const Tensor& values = constant.values();
      return values.device() == device_ && values.size() == values.impl().capacity() ? values : values.to(device_);
    }
    Tensor result(shape, constant.dtype(), device_);
    if (isChannelsLast) {
      // A depthwise filter has one channel, and kernels go along the filters instead.
      const int last = form == Form::DepthwiseFilters ? 0 : 1;
      Shape stored = shape;
      stored.append(std::exchange(stored[last], 1));
      result = result.view(stored).transpose(last, -1).squeeze(-1);
    } else if (form == Form::Columns && shape.size() == 2) {  // A device's products do best with the depth innermost.
      result = result.view({shape[1], shape[0]}).transpose();
    }
    constant.forEachSlice([&](const Tensor& slice, std::int64_t first) {
      result.slice(0, {first, first + slice.size(0)}).copyCast(slice);
    });
    return result;
  }

  Program& program_;
  const Placement& placement_;
  Device device_;
  Weights weights_;
  std::set<const TensorImpl*> countedCodes_;  // Tied weights share a quantised matrix.
};

}  // namespace

Weights placeWeights(Program& program, const Schedule& schedule, const std::vector<bool>& isNeededOnHost,
                     const Placement& placement) {
  return WeightPlacer(program, placement).place(formsOf(program, schedule), isNeededOnHost);
}

}  // namespace tenon::onnx
