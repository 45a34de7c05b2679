// A token's key and value are written into the cache, often after a rotary embedding, and attention then reads that.

#include <algorithm>

#include <tenon/kernels/fused_decoding.hpp>

#include "core/checks.hpp"
#include "graph/passes.hpp"
#include "graph/step_edits.hpp"

namespace tenon::graph {
namespace {

/// The last step before `reader` to use the cache, if that writes one position of it.
std::optional<std::size_t> appendTo(StepEditor& editor, const Tensor& cache, std::size_t reader) {
  const IndexLists::List& users = editor.usersOf(cache);
  const auto meetsCache = [&](const auto& use) {
    return use.tensor->sharesStorage(cache) && mayOverlap(*use.tensor, cache);
  };
  for (auto user = std::ranges::lower_bound(users, reader); user != users.begin();) {
    const Step& step = editor[*--user];
    if (!step.call || std::ranges::none_of(step.uses(), meetsCache)) continue;
    const auto* const arguments = step.argumentsOf<kernels::SliceUpdate>();
    if (arguments == nullptr) break;
    const auto& [x, updates, starts, axis] = *arguments;
    if (isSameView(x, cache) && axis == 2 && updates.size(2) == 1 && updates.strides()[3] == 1) return *user;
    break;
  }
  return std::nullopt;
}

/// The rotary embedding whose result is `x`.
std::optional<std::size_t> rotationOf(StepEditor& editor, const Tensor& x) {
  const std::optional<std::size_t> index = editor.makerOf(x);
  const bool isIt =
      index && editor[*index].argumentsOf<kernels::RotaryEmbedding>() != nullptr && isSameView(editor[*index].out(), x);
  return isIt ? index : std::nullopt;
}

void fuseAppend(StepEditor& editor, std::size_t index) {
  auto [out, queries, keys, values, settings] = *editor[index].argumentsOf<kernels::Attention>();
  const std::optional<std::size_t> keyStep = appendTo(editor, keys, index);
  const std::optional<std::size_t> valueStep = appendTo(editor, values, index);
  if (queries.size(2) != 1 || !keyStep || !valueStep || mayOverlap(keys, values)) return;
  const auto& keyUpdate = *editor[*keyStep].argumentsOf<kernels::SliceUpdate>();
  const auto& valueUpdate = *editor[*valueStep].argumentsOf<kernels::SliceUpdate>();
  kernels::NewToken token{std::get<1>(keyUpdate), std::get<1>(valueUpdate), std::get<2>(keyUpdate)};
  if (!isSameView(token.starts, std::get<2>(valueUpdate))) return;

  std::vector<std::size_t> involved{*keyStep, *valueStep};
  const std::optional<std::size_t> queryRotation = rotationOf(editor, queries);
  const std::optional<std::size_t> keyRotation = rotationOf(editor, token.key);
  if (queryRotation && keyRotation) {
    const auto& [rotatedQueries, plainQueries, angles] =
        *editor[*queryRotation].argumentsOf<kernels::RotaryEmbedding>();
    const auto& [rotatedKey, plainKey, keyAngles] = *editor[*keyRotation].argumentsOf<kernels::RotaryEmbedding>();
    if (isSameView(angles.cosines, keyAngles.cosines) && isSameView(angles.sines, keyAngles.sines) &&
        angles.interleaved == keyAngles.interleaved) {
      queries = plainQueries;
      token = {plainKey, token.value, token.starts, angles.cosines, angles.sines, angles.interleaved};
      involved.insert(involved.end(), {*queryRotation, *keyRotation});
    }
  }
  Step fused = makeStep<kernels::AppendAndAttend>(out, queries, keys, values, token, settings);
  fused.label = editor[index].label;
  if (!editor.mayStandFor(fused, index, involved)) return;
  editor[*keyStep].call.reset();
  editor[*valueStep].call.reset();
  editor.put(index, std::move(fused));
}

}  // namespace

void fuseAppends(Recording& recording, StepEditor& editor) {
  if (registry::find<kernels::AppendAndAttend>(backend::backendId(recording.device), DType::Float32) == nullptr) return;
  for (std::size_t i = 0; i < recording.steps.size(); ++i) {
    if (recording.steps[i].call && recording.steps[i].argumentsOf<kernels::Attention>() != nullptr)
      fuseAppend(editor, i);
  }
}

}  // namespace tenon::graph
