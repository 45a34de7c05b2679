#include <algorithm>
#include <deque>
#include <memory_resource>
#include <optional>
#include <unordered_map>
#include <utility>

#include <tenon/exact.hpp>
#include <tenon/stream.hpp>

#include "core/dry_run.hpp"
#include "core/fail.hpp"
#include "core/recorder.hpp"
#include "core/storage.hpp"
#include "core/touch.hpp"
#include "graph/recording.hpp"

namespace tenon::graph {
namespace {

using backend::Copy;
using detail::End;
using Role = Buffer::Role;

bool copyWithinDevice(backend::Context& context, Tensor& to, const Tensor& from, const detail::OrientedLoop& loop) {
  to.impl().copyCast(context, Copy{backend::data(to), backend::data(from), to.dtype(), from.dtype(), {}}.part(loop));
  return true;
}

Tensor viewOf(const End& end, const Shape& shape, const Strides& strides) {
  return end.tensor->withLayout({shape, strides, end.tensor->layout().offset + end.offset});
}

/// Host values, as a tensor that can be copied into `target`. Repeats take no room in it.
Tensor constantFor(const Tensor& target, const End& from, const backend::Loop<2>& loop) {
  Shape distinct = loop.shape;
  for (int axis = 0; axis < loop.rank(); ++axis) {
    if (loop.strides[Copy::kFrom][axis] == 0) distinct[axis] = 1;
  }
  const Tensor constant(distinct, target.dtype(), target.device());
  detail::transfer(End(constant), from, {distinct, {constant.strides(), loop.strides[Copy::kFrom]}});
  return constant.expand(loop.shape);
}

/// Whether running it twice could show in anything but its results.
bool hasSideEffects(const Recording& recording) {
  const auto isStateful = [](const Step& step) {
    return step.isDraw || std::ranges::none_of(step.uses(), &backend::Uses::Use::writes);
  };
  const auto isChanged = [](const Buffer& buffer) {
    return buffer.isWritten && (buffer.role == Role::Input || buffer.role == Role::Captured);
  };
  return std::ranges::any_of(recording.steps, isStateful) || std::ranges::any_of(recording.buffers(), isChanged);
}

/// Another storage over the memory of `input`, which tells it from a captured tensor that may be the same one.
Tensor aliasOf(const Tensor& input) {
  void* const data = backend::data(input);
  WrapOptions options{input.strides(), [input] {}};
  if (input.impl().storage().isReadOnly())
    return Tensor::wrap(static_cast<const void*>(data), input.shape(), input.dtype(), input.device(),
                        std::move(options));
  return Tensor::wrap(data, input.shape(), input.dtype(), input.device(), std::move(options));
}

/// Until something forces it to run ops, it defers them. Storage is allocated on first use, so that takes no memory.
class StepRecorder final : public detail::Recorder {
 public:
  Recording recording;

  /// `callers` is the stream of the call, if it has inputs.
  explicit StepRecorder(std::optional<Stream> callers) : callers_(std::move(callers)) {}

  void noteMade(const std::shared_ptr<TensorImpl>& storage) override {
    seen_[storage.get()] = {storage, true};  // Any entry was of older storage at that address.
  }

  bool record(StepKind kind, std::string_view op, DType dtype, detail::SavedCall& call,
              const std::function<bool()>& launch) override {
    const detail::RecorderScope hidden(nullptr);
    if (isExact() != isExact_)  // A plan is fused and replayed in one mode.
      fail<UnsupportedError>(kCompile, "the function enters or leaves exact mode; call it in that mode instead");
    for (const auto [tensor, writes] : call.uses) admit(op, *tensor, writes);
    Step step{op, dtype, call.clone(), kind == StepKind::Draw};
    if (!step.call) fail<ValueError>(op, "it takes a pointer or a span, which cannot be recorded");
    usePlaceholders(step);
    const bool mayAsk = !step.isDraw && detail::supportsDryRun(call);
    if (mayAsk && !recording.dryRun(step)) return false;
    if (!mayAsk && !step.isDraw) runDeferred();  // This kernel answers only by running, and needs its operands.
    if (!defers_ && !launch()) return false;
    add(std::move(step));
    return true;
  }

  void recordCopy(const End& to, const End& from, const backend::Loop<2>& loop) override {
    const detail::RecorderScope hidden(nullptr);
    admit(kCopy, *to.tensor, true);
    const bool isHostData = from.tensor == nullptr || isWrappedInside(*from.tensor);
    if (!isHostData) admit(kCopy, *from.tensor, false);
    Tensor target = viewOf(to, loop.shape, loop.strides[Copy::kTo]);
    const Tensor source =
        isHostData ? constantFor(target, from, loop) : viewOf(from, loop.shape, loop.strides[Copy::kFrom]);
    if (!defers_) detail::transfer(End(target), End(source), {loop.shape, {target.strides(), source.strides()}});
    const auto walk = detail::oriented({loop.shape, {target.strides(), source.strides()}});
    Step step{
        kCopy, to.dtype,
        std::make_unique<detail::SavedCallOf<decltype(copyWithinDevice)>>(copyWithinDevice, target, source, walk)};
    usePlaceholders(step);
    add(std::move(step));
  }

  [[nodiscard]] bool hasRun() const { return !defers_; }

  /// Runs the steps so far on the function's own tensors. Later ones run as they come.
  void runDeferred() {
    if (!std::exchange(defers_, false)) return;
    const detail::RecorderScope hidden(nullptr);
    std::deque<Tensor> held = std::exchange(held_, {});
    if (callers_) callers_->synchronize();  // The aliases know nothing of the work on their inputs.
    const auto heldFor = [&](const Tensor& view) -> const Tensor& {
      const Tensor& captured = recording.bufferOf(view).captured;
      return captured.defined() ? captured : held[Recording::indexOf(view)];
    };
    const auto users = recording.users();
    for (std::size_t i = 0; i < recording.steps.size(); ++i) {
      const Step& step = recording.steps[i];
      const auto call = step.call->clone();
      call->replaceTensors([&](const Tensor& view) { return heldFor(view).withLayout(view.layout()); });
      runStep(step, *call, call->uses);
      for (const auto& use : step.uses()) {
        if (const std::size_t buffer = Recording::indexOf(*use.tensor); users[buffer].back() == i)
          held[buffer] = Tensor();
      }
    }
  }

  void addInput(const Tensor& alias) {
    const detail::RecorderScope hidden(nullptr);
    requireOneDevice(kCompile, alias);
    recording.inputs.push_back(placeholderFor(alias, Role::Input));
  }

  /// Copies the tensor unless the function made it, and it is all of its storage.
  Tensor addResult(Tensor result) {
    if (roleOf(result) != Role::Temporary || !fillsStorage(result)) result = result.clone();
    const detail::RecorderScope hidden(nullptr);
    requireOneDevice(kCompile, result);
    recording.bufferOf(recording.results.emplace_back(placeholderFor(result, Role::Result))).role = Role::Result;
    return result;
  }

  /// A replay would leave such a tensor as it is, where the function would have put a new one in its place.
  void requireNoneKept() const {
    for (const auto& [address, seen] : seen_) {
      if (!seen.buffer) continue;
      const Role role = recording.buffers()[*seen.buffer].role;
      const Tensor& placeholder = recording.buffers()[*seen.buffer].placeholder;
      const int ownViews = (role == Role::Result ? 1 : 0) + (defers_ && held_[*seen.buffer].defined() ? 1 : 0);
      if (role == Role::Captured || seen.made.use_count() == ownViews) continue;
      fail<ValueError>(kCompile,
                       "the function keeps a tensor of {} {} values past its end; return it, or write into one that is "
                       "there already",
                       placeholder.size(), placeholder.dtype());
    }
  }

 private:
  /// A storage that the function has made or used.
  struct Seen {
    std::weak_ptr<TensorImpl> made{};
    bool wasMade = false;
    std::optional<std::size_t> buffer{};
  };

  void requireOneDevice(std::string_view op, const Tensor& tensor) {
    if (!std::exchange(hasDevice_, true)) recording.device = tensor.device();
    if (tensor.device() == recording.device) return;
    fail<ValueError>(
        op, "it uses {}, and a recording stays on one device, here {}; move data outside the compiled function",
        tensor.device(), recording.device);
  }

  void admit(std::string_view op, const Tensor& tensor, bool writes) {
    requireOneDevice(op, tensor);
    if (!writes || !isWrappedInside(tensor)) return;
    fail<ValueError>(op,
                     "it writes to outside memory that the function itself wrapped, which cannot be recorded; wrap it "
                     "beforehand, or clone it");
  }

  /// Such memory may be a local array, so it counts as host data: what it holds now is a constant.
  [[nodiscard]] bool isWrappedInside(const Tensor& real) {
    if (!real.impl().storage().isOutside()) return false;
    const Seen& seen = seenOf(real);
    return !seen.made.expired() && (!seen.buffer || recording.buffers()[*seen.buffer].role != Role::Input);
  }

  [[nodiscard]] Role roleOf(const Tensor& real) {
    const Seen& seen = seenOf(real);
    if (seen.buffer) return recording.buffers()[*seen.buffer].role;
    return !seen.made.expired() && !real.impl().storage().isOutside() ? Role::Temporary : Role::Captured;
  }

  Seen& seenOf(const Tensor& real) {
    Seen& seen = seen_[&real.impl()];
    if (seen.wasMade && seen.made.expired()) seen = {};  // That was another storage, at the same address.
    return seen;
  }

  /// `role` is for a new buffer; by default, the one that suits.
  Tensor placeholderFor(const Tensor& real, std::optional<Role> role = {}) {
    std::optional<std::size_t>& buffer = seenOf(real).buffer;
    if (!buffer) {
      if (!role) role = roleOf(real);
      const bool isHostData = role == Role::Captured && isWrappedInside(real);
      buffer = isHostData ? recording.addBuffer(*role, real.withLayout({{real.impl().capacity()}, {1}}).clone())
                          : recording.addBuffer(*role, real);
      if (defers_) held_.emplace_back();
    }
    return recording.buffers()[*buffer].placeholder.withLayout(real.layout());
  }

  void usePlaceholders(Step& step) {
    step.call->replaceTensors([&](const Tensor& real) {
      Tensor placeholder = placeholderFor(real);
      const bool needsHolding = defers_ && recording.bufferOf(placeholder).role != Role::Captured;
      if (needsHolding && !held_[Recording::indexOf(placeholder)].defined())
        held_[Recording::indexOf(placeholder)] = real;
      return placeholder;
    });
  }

  void add(Step step) {
    for (const auto [tensor, writes] : step.uses()) recording.bufferOf(*tensor).isWritten |= writes;
    if (const backend::Label* const label = backend::currentLabel()) step.label = label->shared_from_this();
    recording.steps.push_back(std::move(step));
  }

  std::optional<Stream> callers_;
  bool isExact_ = isExact();
  bool defers_ = true;
  std::deque<Tensor> held_;  // By buffer: the real storage, for as long as steps are deferred.
  bool hasDevice_ = false;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<const TensorImpl*, Seen> seen_{&memory_};
};

}  // namespace

FirstCall record(const CompiledFunction::Function& function, std::span<const Tensor> inputs, Effects effects) {
  for (const Tensor& input : inputs) detail::touch(input, /*writes=*/true);
  StepRecorder recorder(inputs.empty() ? std::nullopt : std::optional(Stream::current(inputs[0].device())));
  std::vector<Tensor> results;
  try {
    {
      const detail::RecorderScope scope(&recorder);
      std::vector<Tensor> aliases;
      for (const Tensor& input : inputs) recorder.addInput(aliases.emplace_back(aliasOf(input)));
      results = function(aliases);
      for (Tensor& result : results) result = recorder.addResult(result);
    }
    recorder.requireNoneKept();
  } catch (...) {
    if (effects == Effects::Any) recorder.runDeferred();  // The caller may have kept what those ops make.
    throw;
  }
  Recording& recording = recorder.recording;
  recording.finish();
  // Even ops that have run are replayed if that is harmless, so that this call gives the bits that later ones will.
  const bool replays =
      effects == Effects::None || (recording.mayReplayOn(inputs) && std::ranges::none_of(inputs, isCostlyToAlign) &&
                                   !(recorder.hasRun() && hasSideEffects(recording)));
  if (!replays) recorder.runDeferred();
  std::ranges::stable_partition(recording.steps, &Step::isDraw);
  return {std::move(recording), replays ? std::nullopt : std::optional(std::move(results))};
}

}  // namespace tenon::graph
