#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

/// It gives one value.
using Maker = std::function<Value(Call&)>;

Operator making(std::int64_t since, std::size_t minInputs, std::size_t maxInputs,
                const std::function<Maker(NodeInfo&)>& load, InputSet hostInputs = {}) {
  const auto loadKernel = [load](NodeInfo& node) -> ValueKernel {
    return [make = load(node)](Call& in) { return std::vector(1, make(in)); };
  };
  return {.since = since,
          .minInputs = minInputs,
          .maxInputs = maxInputs,
          .hostInputs = hostInputs,
          .loadValueKernel = loadKernel};
}

/// For one whose only attribute, if it has any, declares a type.
auto typed(const Maker& make, const char* attribute = "") {
  return [=](NodeInfo& node) {
    node.ignore(attribute);
    return make;
  };
}

/// Counted from the front, and at most `last`.
std::int64_t positionIn(const Sequence& sequence, std::int64_t given, std::int64_t last) {
  if (given < -sequence.size() || given > last)
    fail<IndexError>("position {} is out of range for a sequence of {}", given, sequence.size());
  return given < 0 ? given + sequence.size() : given;
}

Value sequenceOfInputs(Call& in) {
  std::vector<Tensor> items(in.count());
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = in[i];
  return {.sequence = Sequence(items)};
}

Value itemOf(Call& in) {
  const Sequence& sequence = in.sequence(0);
  return {.device = sequence[positionIn(sequence, in.value(1), sequence.size() - 1)]};
}

Value withItem(Call& in) {
  const Sequence& sequence = in.sequence(0);
  const std::int64_t position = positionIn(sequence, in.value(2, sequence.size()), sequence.size());
  if (position == sequence.size()) return {.sequence = sequence.appended(in[1])};
  std::vector<Tensor> items = sequence.items();
  items.insert(items.begin() + position, in[1]);
  return {.sequence = Sequence(items)};
}

Value withoutItem(Call& in) {
  const Sequence& sequence = in.sequence(0);
  std::vector<Tensor> items = sequence.items();
  items.erase(items.begin() + positionIn(sequence, in.value<std::int64_t>(1, -1), sequence.size() - 1));
  return {.sequence = Sequence(items)};
}

Value lengthOf(Call& in) { return {.device = full({}, in.sequence(0).size(), {DType::Int64, in.device()})}; }

Maker loadConcatFromSequence(NodeInfo& node) {
  static_cast<void>(node.required<std::int64_t>("axis"));
  return [axis = node.axis(0), join = node.flag("new_axis") ? stack : concat](Call& in) {
    return Value{.device = join(in.sequence(0).items(), axis)};
  };
}

Maker loadSplitToSequence(NodeInfo& node) {
  return [given = node.axis(0), keepsAxis = node.flag("keepdims", true)](Call& in) {
    constexpr std::int64_t kMaxParts = 1 << 20;
    const int axis = axisOf(given, in[0].rank());
    const std::int64_t extent = in[0].size(axis);
    Ints sizes = in.values(1);
    if (!in.has(1) || in.like(1).rank() == 0) {
      const auto size = in.value<std::int64_t>(1, 1);
      if (size < 1 || extent / size > kMaxParts)
        fail<ValueError>("an axis of {} in parts of {} does not make from 1 to {} parts", extent, size, kMaxParts);
      sizes.assign(extent / size, size);
      if (extent % size > 0) sizes.push_back(extent % size);
    }
    std::vector<Tensor> parts = splitSizes(in[0], sizes, axis);
    for (Tensor& part : parts) part = keepsAxis || in.has(1) ? part : part.squeeze(axis);
    return Value{.sequence = Sequence(parts)};
  };
}

bool hasElement(Call& in) { return in.has(0) && (in.at(0).isTensor() || in.at(0).sequence); }

Value optionalOf(Call& in) { return in.has(0) ? in.at(0) : Value(); }
Value whetherHasElement(Call& in) { return {.device = full({}, hasElement(in), {DType::Bool, in.device()})}; }

Value elementOf(Call& in) {
  if (!hasElement(in)) throw ValueError("the optional is empty");
  return in.at(0);
}

}  // namespace

Operators sequenceOperators() {
  return {
      {"ConcatFromSequence", making(11, 1, 1, loadConcatFromSequence)},
      {"Optional", making(15, 0, 1, typed(optionalOf, "type"))},
      {"OptionalGetElement", making(15, 1, 1, typed(elementOf))},
      {"OptionalHasElement", making(15, 0, 1, typed(whetherHasElement))},
      {"SequenceAt", making(11, 2, 2, typed(itemOf), /*hostInputs=*/{1})},
      {"SequenceConstruct", making(11, 1, Operator::kAny, typed(sequenceOfInputs))},
      {"SequenceEmpty", making(11, 0, 0, typed(sequenceOfInputs, "dtype"))},
      {"SequenceErase", making(11, 1, 2, typed(withoutItem), /*hostInputs=*/{1})},
      {"SequenceInsert", making(11, 2, 3, typed(withItem), /*hostInputs=*/{2})},
      {"SequenceLength", making(11, 1, 1, typed(lengthOf))},
      {"SplitToSequence", making(11, 1, 2, loadSplitToSequence, /*hostInputs=*/{1})},
  };
}

}  // namespace tenon::onnx
