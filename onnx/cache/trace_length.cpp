// Splits a decoder's step into a program for the host, at the true length, and a schedule for the padded one.

#include <atomic>
#include <map>
#include <ranges>
#include <set>

#include <tenon/backend/run_scope.hpp>

#include "onnx/buckets.hpp"
#include "onnx/equal_values.hpp"
#include "onnx/evaluate.hpp"

namespace tenon::onnx {
namespace {

/// Drops the instructions that `needed` does not need, and adds to it what the others do.
void keepNeeded(std::vector<Instruction>& instructions, std::set<ValueId>& needed) {
  for (Instruction& instruction : std::views::reverse(instructions)) {
    if (std::ranges::any_of(instruction.outputs, [&](ValueId id) { return needed.contains(id); })) {
      std::ranges::remove_copy(instruction.inputs, std::inserter(needed, needed.end()), kNoValue);
    } else {
      instruction.node = nullptr;
    }
  }
  std::erase_if(instructions, [](const Instruction& instruction) { return instruction.node == nullptr; });
}

class LengthTracer {
 public:
  using Kind = Traced::Kind;

  LengthTracer(const Executable& model, const AppendingSchedule& appending, const DecoderFacts& facts,
               std::span<const Tensor> inputs, std::int64_t past)
      : model_(model), appending_(appending), facts_(facts), past_(past), nextId_(appending.schedule.liveUntil.size()) {
    defineLength(appending.lengthId, 0);
    for (const Cache& cache : appending.caches) {
      const Tensor& given = inputs[cache.past];
      values_[cache.past] = {Kind::Past, {given}, {}, {CachePadding::Holds::Zeros, cache.axis - given.rank()}};
    }
    for (ValueId id = 0; id < inputs.size(); ++id) {
      if (!inputs[id].defined() || values_.contains(id)) continue;
      const Kind kind = facts.isChecked[id]                  ? Kind::Dynamic
                        : model.isShapeInput(id, inputs[id]) ? Kind::Known
                        : facts.isMask(id, inputs[id], past) ? Kind::Dynamic
                                                             : Kind::Fed;
      values_[id] = {kind, {Call::precomputed([&] { return inputs[id].to(hostDevice()); })}};
    }
  }

  std::unique_ptr<const BucketProgram> run() {
    const Schedule& schedule = appending_.schedule;
    for (const Instruction& instruction : schedule.instructions | std::views::drop(appending_.caches.size())) {
      backend::throwIfCancelled();
      if (instruction.kind != Instruction::Kind::Compute || !trace(instruction)) return nullptr;
    }
    std::vector<ValueId> outputs = schedule.outputs;
    for (ValueId& id : outputs) {
      id = equals_.firstLike(id);
      if (at(id).kind == Kind::Past || at(id).kind == Kind::Padded) return nullptr;
      id = idInPlan(id);
    }
    for (LengthCheck check : appending_.checks) {
      check.id = equals_.firstLike(check.id);
      if (!at(check.id).isLight()) return nullptr;
      if (std::ranges::count(host_.checks, check) == 0) host_.checks.push_back(check);
    }
    return finish(std::move(outputs));
  }

 private:
  Traced& at(ValueId id) {
    const auto [found, isNew] = values_.try_emplace(id);
    Traced& traced = found->second;
    if (!isNew) return traced;
    traced.value = model_.weights.values.at(id);
    if (const auto kept = facts_.hostConstants.find(id); kept != facts_.hostConstants.end())
      traced.value.host = kept->second;
    if (traced.value.host.defined()) traced.kind = Kind::Known;
    return traced;
  }

  /// As the past's length plus `offset`.
  void defineLength(ValueId id, std::int64_t offset) {
    values_[id] = Call::precomputed([&] {
      const Linear linear{full({}, offset, {DType::Int64, hostDevice()}), ones({}, {DType::Int64, hostDevice()})};
      return Traced{Kind::Linear, {linear.at(past_)}, linear};
    });
  }

  /// A known 0.
  ValueId zeroOf(DType dtype) {
    const auto [found, isNew] = zeros_.try_emplace(dtype, nextId_);
    if (isNew)
      values_[nextId_++] = {Kind::Known, {Call::precomputed([&] { return zeros({}, {dtype, hostDevice()}); })}};
    return found->second;
  }

  ValueId resultOfHost(ValueId id, bool isMask) {
    for (const HostProgram::Result& result : host_.results) {
      if (result.id == id && result.isMask == isMask) return result.idInPlan;
    }
    host_.results.push_back({id, nextId_, at(id).tensor().shape(), isMask});
    return nextId_++;
  }

  ValueId idInPlan(ValueId id) {
    return at(id).kind == Kind::Linear || at(id).kind == Kind::Dynamic ? resultOfHost(id, /*isMask=*/false) : id;
  }

  bool trace(Instruction instruction) {
    const Node& node = *instruction.node;
    for (ValueId& id : instruction.inputs) id = equals_.firstLike(id);
    if (AppendingSchedule::appends(instruction)) return traceAppend(std::move(instruction));
    if (node.is("CastLike")) instruction.inputs[1] = zeroOf(at(instruction.inputs[1]).value.on(model_.device).dtype());
    inputs_.clear();
    for (const ValueId id : instruction.inputs) inputs_.push_back(id != kNoValue ? &at(id) : nullptr);
    if (isAnyOf(node, {"Shape", "Size"}) && !has(Kind::Dynamic)) return traceShape(instruction);
    if (has(Kind::Past)) return false;
    if (has(Kind::Heavy) || has(Kind::Padded) || !instruction.mayRunOnHost() || node.definition->weightForm)
      return traceHeavy(std::move(instruction));
    if (!equals_.isRepeat(instruction, facts_.behaviours.at(&node))) traceLight(instruction);
    return true;
  }

  [[nodiscard]] bool has(Kind kind) const {
    return std::ranges::any_of(inputs_, [&](const Traced* input) { return input != nullptr && input->kind == kind; });
  }

  [[nodiscard]] std::vector<Value*> operands() const {
    std::vector<Value*> values;
    values.reserve(inputs_.size());
    for (Traced* const input : inputs_) values.push_back(input != nullptr ? &input->value : nullptr);
    return values;
  }

  void define(const Instruction& instruction, const Tensor& result, bool isLinear) {
    values_[instruction.outputs[0]] =
        isLinear ? Call::precomputed([&] { return linearResult(*instruction.node, inputs_, result, past_); })
                 : Traced{Kind::Known, {result}};
    const Traced& value = at(instruction.outputs[0]);
    if (value.kind != Kind::Dynamic) equals_.addResult(instruction.outputs[0], value);
  }

  bool traceShape(const Instruction& instruction) {
    if (inputs_[0]->value.packed) static_cast<void>(inputs_[0]->value.on(model_.device));
    define(instruction, evaluateOnHost(*instruction.node, operands())[0], has(Kind::Past) || has(Kind::Padded));
    return at(instruction.outputs[0]).kind != Kind::Dynamic;  // The host would not have its input.
  }

  void traceLight(const Instruction& instruction) {
    const Outputs outputs = evaluateOnHost(*instruction.node, operands());
    Kind kind = has(Kind::Dynamic) || has(Kind::Linear) ? Kind::Dynamic : has(Kind::Fed) ? Kind::Fed : Kind::Known;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (instruction.readsOnHost(i) && inputs_[i]->kind == Kind::Fed) kind = Kind::Dynamic;
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) values_[instruction.outputs[k]] = {kind, {outputs[k]}};
    if (outputs.size() == 1 && !has(Kind::Dynamic) && !has(Kind::Fed)) {
      define(instruction, outputs[0], has(Kind::Linear));
      kind = at(instruction.outputs[0]).kind;
    }
    if (kind == Kind::Fed || kind == Kind::Dynamic) host_.instructions.push_back(instruction);
    if (kind == Kind::Fed) planned_.push_back(instruction);
  }

  bool traceHeavy(Instruction instruction) {
    const Node& node = *instruction.node;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (instruction.readsOnHost(i) && inputs_[i]->kind > (has(Kind::Padded) ? Kind::Linear : Kind::Known))
        return false;
    }
    const Outputs outputs = evaluate(node, operands(), model_.device);
    if (node.is(kAttendToFilled)) host_.batch = outputs[0].size(0);
    std::optional<PaddedUse> use = PaddedUse{};
    if (has(Kind::Padded)) {
      if (std::ranges::count(instruction.outputs | std::views::drop(1), kNoValue) + 1 < std::ssize(outputs))
        return false;
      const int axis = node.is("Softmax") ? facts_.softmaxAxes.at(&node) : 0;
      use = Call::precomputed([&] { return paddedUse(node, inputs_, outputs[0], past_, axis); });
      if (!use) return false;
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) values_[instruction.outputs[k]] = {Kind::Heavy, {{}, outputs[k]}};
    if (use->result) values_[instruction.outputs[0]] = {Kind::Padded, {{}, outputs[0]}, {}, *use->result};

    if (const auto mask = use->mask; mask && *mask >= instruction.inputs.size())
      instruction.inputs.resize(*mask + 1, kNoValue);
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
      ValueId& id = instruction.inputs[i];
      if (use->mask == i) {
        id = resultOfHost(id != kNoValue ? id : zeroOf(outputs[0].dtype()), /*isMask=*/true);
      } else if (id != kNoValue && !instruction.readsOnHost(i)) {
        id = idInPlan(id);
      }
    }
    if (use->needsHiding) instruction.inputs[0] = hidden(instruction.inputs[0]);
    planned_.push_back(std::move(instruction));
    return true;
  }

  /// Scores with their padding hidden.
  ValueId hidden(ValueId scores) {
    static const Operator& kDefinition = *new Operator{1, 2, 2};
    static const Node& kHiding =
        *new Node{.op = "tenon.Hide", .outputs = {0}, .definition = &kDefinition, .kernel = [](Call& in) {
                    return in[0] + in[1];
                  }};
    const ValueId mask = resultOfHost(zeroOf(at(scores).tensor().dtype()), /*isMask=*/true);
    planned_.push_back({Instruction::Kind::Compute, &kHiding, {scores, mask}, {nextId_}});
    return nextId_++;
  }

  bool traceAppend(Instruction instruction) {
    const Cache& cache = *std::ranges::find(appending_.caches, instruction.outputs[0], &Cache::present);
    const Traced& past = at(cache.past);
    ValueId& id = instruction.inputs[AppendingSchedule::kNew];
    if (at(id).kind > Kind::Heavy) return false;
    const Tensor& fresh = at(id).value.on(model_.device);
    if (fresh.rank() != past.tensor().rank() || fresh.dtype() != past.tensor().dtype()) return false;
    if (added_ == 0) defineLength(appending_.totalId, added_ = fresh.size(cache.axis));
    Shape shape = past.tensor().shape();
    shape[cache.axis] = added_;
    if (added_ == 0 || fresh.shape() != shape) return false;
    shape[cache.axis] += past_;
    values_[cache.present] = {Kind::Padded, {{}, zeros(shape, like(fresh))}, {}, past.padding};
    id = idInPlan(id);
    planned_.push_back(std::move(instruction));
    return true;
  }

  std::unique_ptr<const BucketProgram> finish(std::vector<ValueId> outputs) {
    static std::atomic<std::int64_t> serial = 0;
    std::set<ValueId> inPlan(outputs.begin(), outputs.end());
    for (const Cache& cache : appending_.caches) inPlan.insert(cache.present);
    keepNeeded(planned_, inPlan);
    std::erase_if(inPlan, [&](ValueId id) { return !values_.contains(id) || at(id).value.isConstant; });
    std::set<ValueId> onHost;
    for (const HostProgram::Result& result : host_.results) onHost.insert(result.id);
    for (const LengthCheck& check : host_.checks) onHost.insert(check.id);
    keepNeeded(host_.instructions, onHost);
    supply(host_, onHost);
    BucketProgram program{serial++,
                          added_,
                          std::move(host_),
                          {std::move(planned_), appending_.schedule.outputPositions, std::move(outputs), nextId_},
                          {},
                          {},
                          {}};
    supply(program, inPlan);
    return std::make_unique<const BucketProgram>(std::move(program));
  }

  /// Gives a program those of the values that none of its instructions makes.
  template <class AnyProgram>
  void supply(AnyProgram& program, const std::set<ValueId>& needed) {
    for (const ValueId id : needed) {
      const Traced& traced = at(id);
      if (traced.kind == Kind::Known) {
        program.constants[id].host = traced.value.host;
      } else if (traced.kind == Kind::Linear) {
        program.linears[id] = traced.linear;
      } else if (model_.program.isInput(id)) {
        program.inputs.push_back(id);
      }
    }
  }

  const Executable& model_;
  const AppendingSchedule& appending_;
  const DecoderFacts& facts_;
  std::int64_t past_;
  ValueId nextId_;
  std::int64_t added_ = 0;
  std::unordered_map<ValueId, Traced> values_;
  EqualValues equals_;
  std::map<DType, ValueId> zeros_;
  std::vector<Traced*> inputs_;  // Those of the instruction at hand.
  HostProgram host_;
  std::vector<Instruction> planned_;
};

}  // namespace

std::unique_ptr<const BucketProgram> traceLength(const Executable& model, const AppendingSchedule& appending,
                                                 const DecoderFacts& facts, std::span<const Tensor> inputs,
                                                 std::int64_t past) {
  std::unique_ptr<const BucketProgram> program;
  try {
    forShapesAlone([&] { program = LengthTracer(model, appending, facts, inputs, past).run(); });
  } catch (const CannotAppend&) {
    return nullptr;
  }
  return program;
}

}  // namespace tenon::onnx
