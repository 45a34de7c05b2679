// Attention is a product, a scale, a mask, a softmax and a product. It is found by what the steps do to memory, so no
// reshape or transpose hides it. The operands are followed back through the copies and the scales that made them, which
// is also how heads that were repeated turn out to be shared.

#include <algorithm>
#include <cmath>

#include <tenon/kernels/attention.hpp>
#include <tenon/kernels/elementwise.hpp>
#include <tenon/kernels/matmul.hpp>
#include <tenon/kernels/normalize.hpp>

#include "core/checks.hpp"
#include "graph/passes.hpp"
#include "graph/split_view.hpp"
#include "graph/step_edits.hpp"

namespace tenon::graph {
namespace {

/// A step that multiplies a tensor of its own dtype by a number.
struct Scaling {
  const Tensor* operand;
  double factor;
};

std::optional<Scaling> scalingOf(const Step& step) {
  const auto scaling = [&](const Operand& x, const Operand& number, bool divides) -> std::optional<Scaling> {
    if (!x.isTensor() || number.isTensor() || x.tensor().dtype() != step.out().dtype()) return std::nullopt;
    const double factor = divides ? 1 / number.scalar().to<double>() : number.scalar().to<double>();
    return std::isnormal(static_cast<float>(factor)) ? std::optional(Scaling{&x.tensor(), factor}) : std::nullopt;
  };
  if (const auto terms = operandsOf<kernels::Divide>(step); !terms.empty()) return scaling(terms[0], terms[1], true);
  const auto factors = operandsOf<kernels::Multiply>(step);
  if (factors.empty()) return std::nullopt;
  return factors[0].isTensor() ? scaling(factors[0], factors[1], false) : scaling(factors[1], factors[0], false);
}

/// Whether the operand is the whole of a result, in the order of its memory.
bool passesOn(const Operand& operand, const Tensor& result) {
  return operand.isTensor() && operand.tensor().sharesStorage(result) && operand.tensor().isContiguous() &&
         fillsStorage(operand.tensor());
}

class AttentionMatch {
 public:
  AttentionMatch(StepEditor& editor, std::size_t first) : editor_(editor), chain_{first}, dtype_(editor[first].dtype) {
    settings_.fullyMaskedResult = NAN;
  }

  void tryToFuse() {
    const auto [scores, queries, keys] = *last().argumentsOf<kernels::Matmul>();
    keyCount_ = keys.size(2);
    if (!advance() || !takeScoreSteps()) return;
    const auto* const softmax = last().argumentsOf<kernels::Softmax>();
    if (softmax == nullptr || !passesOn(std::get<1>(*softmax), previous()) ||
        std::get<1>(*softmax).size(1) != keyCount_)
      return;
    if (!takeWeightSteps() || last().argumentsOf<kernels::Matmul>() == nullptr || last().dtype != dtype_) return;
    const auto [out, weights, values] = *last().argumentsOf<kernels::Matmul>();
    const bool isTiny = queries.size(1) * keys.size(1) * keyCount_ < 2048 && queries.size(0) > 64;
    if (!passesOn(weights, previous()) || weights.size(2) != keyCount_ || isTiny) return;

    // If the operands at their sources are not heads, the copies that are nearest may be.
    const std::array found{resultsOf(out), sourcesOf(queries, true), sourcesOf(keys.transpose(), true),
                           sourcesOf(values, false)};
    if (std::ranges::any_of(found, &std::vector<Source>::empty)) return;
    if (!replace({found[0].back(), found[1].back(), found[2].back(), found[3].back()}))
      static_cast<void>(replace({found[0][0], found[1][0], found[2][0], found[3][0]}));
  }

 private:
  /// An operand as [batch, rows, width], and the steps that lie between it and the product.
  struct Source {
    SplitView view;
    double factor = 1;
    std::vector<std::size_t> bypassed{};
  };

  /// A `where` that puts a number in the place of some scores.
  struct Fill {
    std::size_t step;
    DType dtype;
    std::array<Scalar, 2> added;  ///< Where the condition holds, and where it does not.
  };

  [[nodiscard]] const Step& last() const { return editor_[chain_.back()]; }
  [[nodiscard]] const Tensor& previous() const { return editor_[chain_[chain_.size() - 2]].out(); }

  /// Goes on to the only step that reads the last one's result.
  [[nodiscard]] bool advance() {
    const std::span readers = editor_.readersOf(chain_.back());
    if (readers.size() != 1 || !last().out().isContiguous() || !editor_[readers[0]].call) return false;
    chain_.push_back(readers[0]);
    return std::ranges::count_if(last().uses(),
                                 [&](const auto& use) { return use.tensor->sharesStorage(previous()); }) == 1;
  }

  /// Whether the last step takes the scores to float32, or back.
  [[nodiscard]] bool isCast() const {
    return last().op == kCopy && passesOn(sourceOf(last()), previous()) && dtype_ != DType::Float64 &&
           (last().dtype == dtype_ || last().dtype == DType::Float32);
  }

  [[nodiscard]] bool takeScoreSteps() {
    while (last().op != kernels::Softmax::name) {
      if (last().out().size() != previous().size()) return false;
      const std::optional<Scaling> scaling = scalingOf(last());
      if (scaling && !mask_ && passesOn(*scaling->operand, previous())) {
        settings_.scale *= scaling->factor;
      } else if (!isCast() && !takeMask()) {
        return false;
      }
      if (!advance()) return false;
    }
    return true;
  }

  [[nodiscard]] bool takeMask() {
    // A key with so low a score has no weight, unless all have it.
    constexpr double kMaskedScore = -1e9;
    // Any score that a kernel adds to this is lost in rounding, even in double.
    constexpr double kAbsorbing = -0x1p100;
    const Tensor& scores = last().out();
    const auto terms = operandsOf<kernels::Add>(last());
    const auto choices = operandsOf<kernels::Where>(last());
    const auto sides = terms.empty() && !choices.empty() ? choices.subspan(1) : terms;
    if (mask_ || sides.empty() || scores.rank() < 2 || scores.size(-1) != keyCount_ ||
        (scores.dtype() != dtype_ && scores.dtype() != DType::Float32)) {
      return false;
    }
    const std::size_t side = passesOn(sides[0], previous()) ? 0 : 1;
    const Operand& other = sides[1 - side];
    if (!passesOn(sides[side], previous()) || other.isTensor() != choices.empty()) return false;
    if (!choices.empty()) {
      const auto score = other.scalar().to<double>();
      if (!(score <= (scores.dtype() == DType::Float16 ? -65504 : kMaskedScore))) return false;
      const bool isInfinite = std::isinf(other.scalar().castTo(scores.dtype()).to<double>());
      fill_ = {
          chain_.back(), scores.dtype() == DType::Float16 && !isInfinite ? DType::Float32 : scores.dtype(), {0, 0}};
      fill_->added[1 - side] = isInfinite ? score : kAbsorbing;
    } else if (other.tensor().dtype() != dtype_ && other.tensor().dtype() != DType::Float32) {
      return false;
    }
    mask_ = (choices.empty() ? other : choices[0]).tensor();
    maskedShape_ = scores.shape();
    return true;
  }

  /// PyTorch's exporters clear the NaN of a row that sees nothing.
  [[nodiscard]] bool takeWeightSteps() {
    if (const std::span readers = editor_.readersOf(chain_.back()); readers.size() == 2) {
      const auto tested = operandsOf<kernels::Isnan>(editor_[readers[0]]);
      const auto choices = operandsOf<kernels::Where>(editor_[readers[1]]);
      if (tested.empty() || choices.empty() || !passesOn(tested[0], last().out()) ||
          !passesOn(choices[2], last().out()) || !passesOn(choices[0], editor_[readers[0]].out()) ||
          choices[0].tensor().shape() != choices[2].tensor().shape() || choices[1].isTensor() ||
          choices[1].scalar().to<double>() != 0 || editor_.readersOf(readers[0]).size() != 1) {
        return false;
      }
      chain_.insert(chain_.end(), readers.begin(), readers.end());
      settings_.fullyMaskedResult = 0;
    }
    while (advance()) {
      if (!isCast()) return true;
    }
    return false;
  }

  [[nodiscard]] static bool hasRows(const SplitView& view) { return view.axes[2].stride(1) == 1; }

  /// Each place where the operand's rows are adjacent values, from the nearest on.
  [[nodiscard]] std::vector<Source> sourcesOf(const Tensor& operand, bool mayBeScaled) {
    std::vector<Source> found;
    for (Source source{SplitView(operand)};;) {
      if (hasRows(source.view)) found.push_back(source);
      const std::optional<std::size_t> index = editor_.makerOf(source.view.origin);
      if (!index) return found;
      const Step& maker = editor_[*index];
      const auto scaling = maker.op == kCopy ? Scaling{&sourceOf(maker), 1}
                           : mayBeScaled     ? scalingOf(maker)
                                             : std::nullopt;
      const auto earlier = scaling && scaling->operand->dtype() == dtype_
                               ? source.view.mapped(maker.out(), *scaling->operand)
                               : std::nullopt;
      if (!scaling || !earlier) return found;
      source.view = *earlier;
      source.factor *= scaling->factor;
      source.bypassed.push_back(*index);
    }
  }

  /// The product's own result, and then that of a copy that alone reads it.
  [[nodiscard]] std::vector<Source> resultsOf(const Tensor& out) {
    std::vector<Source> found{{SplitView(out)}};
    const std::span readers = editor_.readersOf(chain_.back());
    if (readers.size() != 1 || !editor_[readers[0]].call) return found;
    const Step& copy = editor_[readers[0]];
    const auto later =
        copy.op == kCopy && copy.dtype == dtype_ ? found[0].view.mapped(sourceOf(copy), copy.out()) : std::nullopt;
    if (later && hasRows(*later)) found.push_back({*later, 1, {readers[0]}});
    return found;
  }

  /// The result, the queries, the keys, the values and the mask, each as [batch, heads, length, width].
  [[nodiscard]] std::optional<std::vector<Tensor>> asHeads(const std::array<Source, 4>& sources,
                                                           const std::optional<Tensor>& mask) const {
    const Shape& scores = editor_[chain_[0]].out().shape();
    std::vector<SplitAxis> lines;  // Over all the queries.
    std::vector<Layout> layouts;
    for (const Source& source : sources) {
      const bool isCache = lines.size() >= 2;
      const auto& axes = source.view.axes;
      const std::optional<std::int64_t> stride = isCache ? axes[1].stride(0) : 0;
      if (!stride) return std::nullopt;
      const Step& product = editor_[lines.size() == 2 ? chain_[0] : chain_.back()];
      lines.push_back(axes[0]);
      lines.back().append(isCache ? SplitAxis{{product.out().size(1), 0}} : axes[1]);
      const std::int64_t width = axes[2].runs().empty() ? 1 : axes[2].runs()[0].extent;
      layouts.push_back(
          {{1, 1, isCache ? keyCount_ : 1, width}, {0, 0, *stride, 1}, source.view.origin.layout().offset});
    }
    if (mask) {
      if (mask->strides()[-1] != 0 && mask->strides()[-1] != 1) return std::nullopt;
      SplitAxis& line = lines.emplace_back();
      for (int axis = 0; axis + 1 < mask->rank(); ++axis) line.append(Run{mask->size(axis), mask->strides()[axis]});
      layouts.push_back({{1, 1, 1, keyCount_}, {0, 0, 0, mask->strides()[-1]}, mask->layout().offset});
    }
    const std::optional<CommonRuns> common = commonRuns(lines);
    if (!common || !assignRuns(layouts, *common, scores[1] > 1)) return std::nullopt;
    std::vector<Tensor> heads(layouts.size());
    for (std::size_t k = 0; k < layouts.size(); ++k)
      heads[k] = (k < sources.size() ? sources[k].view.origin : mask.value()).withLayout(layouts[k]);
    return heads;
  }

  /// From the innermost run out: the queries, the heads that share keys, the heads of the keys, and the batch.
  [[nodiscard]] static bool assignRuns(std::vector<Layout>& layouts, const CommonRuns& common, bool hasQueries) {
    auto run = std::ssize(common.extents) - 1;
    const auto isCache = [](std::size_t k) { return k == 2 || k == 3; };
    const auto isShared = [&] { return run >= 0 && common.strides[2][run] == 0 && common.strides[3][run] == 0; };
    const auto assign = [&](int axis, bool toCache) {
      for (std::size_t k = 0; k < layouts.size(); ++k) {
        if (isCache(k) && !toCache) continue;
        if (layouts[k].shape[axis] == 1) layouts[k].strides[axis] = common.strides[k][run];
        layouts[k].shape[axis] *= common.extents[run];
      }
      --run;
    };
    const auto continuesHeads = [&] {
      for (std::size_t k = 0; k < layouts.size(); ++k) {
        if (layouts[k].shape[1] > 1 && common.strides[k][run] != layouts[k].shape[1] * layouts[k].strides[1])
          return false;
      }
      return true;
    };
    if (hasQueries && isShared()) assign(2, false);
    if (isShared()) assign(1, false);
    if (run >= 0 && continuesHeads()) assign(1, true);
    if (run >= 0) assign(0, true);
    return run < 0;
  }

  [[nodiscard]] bool replace(const std::array<Source, 4>& sources) {
    Step filling;
    std::optional<Tensor> mask = mask_;
    if (fill_ && mask_) {
      mask = editor_.addTemporary(mask_->shape(), fill_->dtype);
      const std::array<Operand, 3> operands{*mask_, fill_->added[0].castTo(mask->dtype()),
                                            fill_->added[1].castTo(mask->dtype())};
      filling = makeStep<kernels::Where>(*mask, std::span<const Operand>(operands));
      if (!filling.call || !editor_.isTaken(filling)) return false;
    }
    auto heads = asHeads(sources, mask ? std::optional(mask->expand(maskedShape_)) : std::nullopt);
    if (!heads) return false;
    kernels::AttentionSettings settings = settings_;
    settings.scale *= sources[1].factor * sources[2].factor;
    if (mask) settings.mask = heads->back();
    Step fused = makeStep<kernels::Attention>((*heads)[0], (*heads)[1], (*heads)[2], (*heads)[3], settings);

    std::vector<std::size_t> dropped = chain_;
    dropped.insert(dropped.end(), sources[0].bypassed.begin(), sources[0].bypassed.end());
    std::vector<std::size_t> involved = dropped;
    for (const Source& source : std::span(sources).subspan(1))
      involved.insert(involved.end(), source.bypassed.begin(), source.bypassed.end());
    if (!std::isnormal(static_cast<float>(settings.scale)) || !editor_.mayStandFor(fused, dropped.back(), involved))
      return false;
    fused.label = editor_[chain_[0]].label;
    for (const std::size_t index : dropped) editor_[index].call.reset();
    if (fill_) editor_.put(fill_->step, std::move(filling));
    editor_.put(dropped.back(), std::move(fused));
    return true;
  }

  StepEditor& editor_;
  std::vector<std::size_t> chain_;
  DType dtype_;
  std::int64_t keyCount_ = 0;
  kernels::AttentionSettings settings_;
  std::optional<Tensor> mask_;  // What is added, or the condition of the fill.
  Shape maskedShape_;
  std::optional<Fill> fill_;
};

}  // namespace

void fuseAttention(Recording& recording, StepEditor& editor) {
  for (std::size_t i = 0; i < recording.steps.size(); ++i) {
    const Step& step = recording.steps[i];
    if (step.call && step.argumentsOf<kernels::Matmul>() != nullptr &&
        registry::find<kernels::Attention>(backend::backendId(recording.device), step.dtype) != nullptr) {
      AttentionMatch(editor, i).tryToFuse();
    }
  }
}

}  // namespace tenon::graph
