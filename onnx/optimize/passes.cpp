#include "onnx/passes.hpp"

#include <algorithm>
#include <array>

namespace tenon::onnx {
namespace {

struct Pass {
  std::string_view name;
  Optimization level;
  void (*run)(Program&) = nullptr;
};

constexpr Pass kMergeRepeats{"merge-repeats", Optimization::Basic, mergeRepeats};
constexpr Pass kDeadNodes{"dead-nodes", Optimization::Basic, dropDeadNodes};
constexpr Pass kPackWeights{"pack-weights", Optimization::Basic};
constexpr Pass kEpilogues{"epilogues", Optimization::Full};
constexpr Pass kLayers{"layers", Optimization::Full};
constexpr Pass kElementwise{"elementwise", Optimization::Full};

constexpr std::array kPasses{
    Pass{"fold-constants", Optimization::Basic, foldConstants},
    kMergeRepeats,
    kDeadNodes,
    Pass{"qdq", Optimization::Full, fuseQdq},
    Pass{"lookup-tables", Optimization::Full, makeLookupTables},
    Pass{"integer-weights", Optimization::Basic, lowerIntegerOperators},
    Pass{"quantized-weights", Optimization::Basic, keepWeightsQuantized},
    Pass{"dequantize-constants", Optimization::Basic, foldDequantizedConstants},
    Pass{"batch-norms", Optimization::Full, foldBatchNorms},
    Pass{"gelus", Optimization::Full, fuseGelus},
    Pass{"silus", Optimization::Full, fuseSilus},
    Pass{"norms", Optimization::Full, fuseNorms},
    Pass{"layer-scales", Optimization::Full, foldLayerScales},
    Pass{"masks", Optimization::Full, simplifyMasks},
    Pass{"siblings", Optimization::Full, mergeSiblings},
    kPackWeights,
    kEpilogues,
    kLayers,
    kElementwise,
};

}  // namespace

LaterPasses optimize(Program& program, const ModelOptions& options) {
  for (const std::string& name : options.skipPasses) {
    if (std::ranges::count(kPasses, name, &Pass::name) > 0) continue;
    std::array<std::string_view, kPasses.size()> names;
    std::ranges::transform(kPasses, names.begin(), &Pass::name);
    fail<ValueError>("there is no pass {:?}; the passes are {}", name, fmt::join(names, ", "));
  }
  const auto isOn = [&](const Pass& pass) {
    return pass.level <= options.optimization && std::ranges::count(options.skipPasses, pass.name) == 0;
  };
  if (isOn(kMergeRepeats)) mergeRepeats(program);  // Or each repeat of work on a weight would fold into its own copy.
  for (const Pass& pass : kPasses) {
    if (pass.run != nullptr && isOn(pass)) pass.run(program);
  }
  if (isOn(kDeadNodes)) dropDeadNodes(program);  // A pattern leaves the nodes that it has replaced.
  if (options.precision == Precision::Float16) narrowFloats(program);
  return {isOn(kPackWeights), {isOn(kEpilogues), isOn(kElementwise), isOn(kLayers)}};
}

}  // namespace tenon::onnx
