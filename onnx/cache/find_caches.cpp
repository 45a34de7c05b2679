#include <algorithm>

#include "onnx/caches.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {
namespace {

bool fitsOnePlan(const Program& program) {
  const Schedule schedule(program);
  return splitIntoBlocks(schedule, findHostValues(program, schedule)).size() == 1 &&
         std::ranges::none_of(program.summary.inputs,
                              [](const Port& port) { return port.isSequence || port.isOptional; });
}

/// Has the users of those nodes' results take their first inputs instead.
template <class Predicate>
void bypass(Program& program, const Predicate& isBypassed) {
  Substitutions substitutions(program);
  for (Node& node : program.graph.nodes) {
    substitutions.apply(node.inputs);
    if (node.outputs.size() == 1 && isBypassed(node)) substitutions.replace(node.outputs[0], node.inputs[0]);
  }
  forEachNode(program.graph, [&](Node& node) {
    substitutions.apply(node.inputs);
    for (Graph& region : node.regions) substitutions.apply(region.outputs);
  });
  substitutions.apply(program.graph.outputs);
}

/// The cache that joins these two values along the axis, if they are an input and an output in all but precision.
std::optional<Cache> cacheOf(const Program& program, const Rewriter& graph, ValueId joined, ValueId present, int axis) {
  const Node* const narrowing = graph.anyMaker(joined, "tenon.Narrow");
  const ValueId past = narrowing != nullptr ? narrowing->inputs[0] : joined;
  if (!program.isInput(past)) return std::nullopt;
  const Port& port = program.summary.inputs[past];
  if (port.hasDefault || !port.shape || !port.dtype || !isFloat(*port.dtype) || itemSize(*port.dtype) < 2)
    return std::nullopt;
  const std::vector<ValueId>& outputs = program.graph.outputs;
  const auto output = std::ranges::find_if(outputs, [&](ValueId id) {
    const Node* const widening = graph.anyMaker(id, "tenon.Widen");
    return present == (widening != nullptr ? widening->inputs[0] : id);
  });
  const auto rank = static_cast<int>(port.shape->size());
  if (output == outputs.end() || axis < -rank || axis >= rank) return std::nullopt;
  return Cache{past, present, static_cast<std::size_t>(output - outputs.begin()), axisOf(axis, rank),
               narrowing != nullptr && port.dtype == DType::Float32};
}

/// A Concat has one, and an attention has two or none.
std::vector<Cache> cachesOf(const Program& program, const Rewriter& graph, const Node& node) {
  if (node.is("Concat") && node.inputs.size() == 2 && node.inputs[1] != kNoValue && node.outputs.size() == 1) {
    const auto cache = cacheOf(program, graph, node.inputs[0], node.outputs[0], NodeInfo(node, program).axis(0));
    if (cache) return {*cache};
  } else if (const std::optional<std::size_t> input = pastKeysInputOf(node, program)) {
    const auto keys = cacheOf(program, graph, node.inputs[*input], node.outputs[1], 2);
    const auto values = cacheOf(program, graph, node.inputs[*input + 1], node.outputs[2], 2);
    if (keys && values && keys->past != values->past) return {*keys, *values};
  }
  return {};
}

}  // namespace

std::vector<Cache> findCaches(Program& program) {
  if (!fitsOnePlan(program)) return {};
  bypass(program,
         [](const Node& node) { return node.is("Identity") || (node.is("Concat") && node.inputs.size() == 1); });

  std::vector<Port>& ports = program.summary.inputs;
  std::vector<Cache> caches;
  const Rewriter graph(program);
  const auto isPast = [&](ValueId id) { return std::ranges::count(caches, id, &Cache::past) > 0; };
  for (const Node& node : program.graph.nodes) {
    const std::vector<Cache> found = cachesOf(program, graph, node);
    const auto mayJoin = [&](const Cache& cache) {
      const Cache& first = caches.empty() ? found[0] : caches[0];
      return !isPast(cache.past) && ports[cache.past].dtype == ports[first.past].dtype &&
             cache.isNarrowed == first.isNarrowed;
    };
    if (std::ranges::all_of(found, mayJoin)) caches.insert(caches.end(), found.begin(), found.end());
  }
  for (const Cache& cache : caches) {
    if (cache.isNarrowed) ports[cache.past].dtype = program.summary.outputs[cache.output].dtype = DType::Float16;
    program.graph.outputs[cache.output] = cache.present;
  }
  bypass(program, [&](const Node& node) { return node.is("tenon.Narrow") && isPast(node.inputs[0]); });
  return caches;
}

}  // namespace tenon::onnx
