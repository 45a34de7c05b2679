#include <tenon/kernels/attention.hpp>

#include "graph/passes.hpp"
#include "graph/split_view.hpp"
#include "graph/step_edits.hpp"

namespace tenon::graph {
namespace {

/// The heads that a copy repeated to make these.
std::optional<Tensor> beforeRepeating(StepEditor& editor, const Tensor& heads) {
  const std::optional<std::size_t> index = editor.makerOf(heads);
  if (!index || editor[*index].op != kCopy || sourceOf(editor[*index]).dtype() != heads.dtype()) return std::nullopt;
  std::optional<SplitView> view = SplitView(heads).mapped(editor[*index].out(), sourceOf(editor[*index]));
  if (!view) return std::nullopt;
  const std::vector<Run> runs = view->axes[1].runs();
  if (runs.empty() || runs.size() > 2 || runs.back().stride != 0) return std::nullopt;
  view->axes[1] = runs.size() == 2 ? SplitAxis{runs[0]} : SplitAxis();
  Layout layout{heads.shape(), {}, view->origin.layout().offset};
  layout.shape[1] /= runs.back().extent;
  for (const SplitAxis& axis : view->axes) {
    const std::optional<std::int64_t> stride = axis.stride(1);
    if (!stride) return std::nullopt;
    layout.strides.append(*stride);
  }
  return layout.strides[3] == 1 ? std::optional(view->origin.withLayout(layout)) : std::nullopt;
}

void shareHeadsOf(StepEditor& editor, std::size_t index) {
  auto [out, queries, keys, values, settings] = *editor[index].argumentsOf<kernels::Attention>();
  const std::optional<Tensor> fewerKeys = beforeRepeating(editor, keys);
  const std::optional<Tensor> fewerValues = beforeRepeating(editor, values);
  if (!fewerKeys || !fewerValues || fewerKeys->size(1) != fewerValues->size(1)) return;
  Step shared = makeStep<kernels::Attention>(out, queries, *fewerKeys, *fewerValues, settings);
  shared.label = editor[index].label;
  if (editor.mayStandFor(shared, index, std::array{editor.makerOf(keys).value(), editor.makerOf(values).value()}))
    editor.put(index, std::move(shared));
}

}  // namespace

void shareRepeatedHeads(Recording& recording, StepEditor& editor) {
  for (std::size_t i = 0; i < recording.steps.size(); ++i) {
    const Step& step = recording.steps[i];
    if (step.call && step.argumentsOf<kernels::Attention>() != nullptr) shareHeadsOf(editor, i);
  }
}

}  // namespace tenon::graph
