// An inverted residual block begins with a pointwise convolution, whose wide result a depthwise one alone reads.

#include <algorithm>

#include <tenon/kernels/fused_layers.hpp>
#include <tenon/kernels/packed.hpp>

#include "core/checks.hpp"
#include "graph/passes.hpp"
#include "graph/step_edits.hpp"

namespace tenon::graph {
namespace {

void fuseWithDepthwise(StepEditor& editor, std::size_t index) {
  const auto& [wide, x, panels, pointwise, one, first] = *editor[index].argumentsOf<kernels::PackedConv>();
  const std::span readers = editor.readersOf(index);
  if (!pointwise.isPointwise() || first.residual || wide.size() / wide.size(1) != x.size() / x.size(1) ||
      readers.size() != 1) {
    return;
  }
  const std::size_t next = readers[0];
  if (!editor[next].call || editor[next].argumentsOf<kernels::Conv>() == nullptr) return;
  auto [out, input, weight, windows, groups, second] = *editor[next].argumentsOf<kernels::Conv>();
  if (!isSameView(input, wide) || weight.sharesStorage(wide) || groups != wide.size(1) || groups != out.size(1) ||
      second.residual)
    return;
  Step fused = makeStep<kernels::PointwiseDepthwise>(out, x, panels, first, weight, windows, second);
  if (!editor.mayStandFor(fused, next, {&index, 1})) return;
  fused.label = editor[index].label;
  editor[index].call.reset();
  editor.put(next, std::move(fused));
}

}  // namespace

void fuseConvolutions(Recording& recording, StepEditor& editor) {
  if (registry::find<kernels::PointwiseDepthwise>(backend::backendId(recording.device), DType::Float32) == nullptr)
    return;
  for (std::size_t i = 0; i < recording.steps.size(); ++i) {
    if (recording.steps[i].call && recording.steps[i].argumentsOf<kernels::PackedConv>() != nullptr)
      fuseWithDepthwise(editor, i);
  }
}

}  // namespace tenon::graph
