#include <algorithm>
#include <optional>
#include <utility>

#include <tenon/stream.hpp>

#include "core/fail.hpp"
#include "core/recorder.hpp"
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

/// Another storage over the memory of `input`, which tells it from a captured tensor that may be the same one.
Tensor aliasOf(const Tensor& input) {
  void* const data = backend::data(input);
  WrapOptions options{input.strides(), [input] {}};
  if (input.impl().storage().isReadOnly())
    return Tensor::wrap(static_cast<const void*>(data), input.shape(), input.dtype(), input.device(),
                        std::move(options));
  return Tensor::wrap(data, input.shape(), input.dtype(), input.device(), std::move(options));
}

/// It holds only the tensors that the function found, so recording takes no more memory than the function does.
class Recorder final : public detail::Recorder {
 public:
  Recording recording;

  void noteMade(const std::shared_ptr<TensorImpl>& storage) override {
    made_.insert_or_assign(storage.get(), storage);
    standIns_.erase(storage.get());  // Of older storage at that address.
  }

  bool record(Kind kind, std::string_view op, DType dtype, detail::SavedCall& call,
              const std::function<bool()>& launch) override {
    const detail::RecorderScope hidden(nullptr);
    for (const auto [tensor, writes] : call.uses) admit(op, *tensor, writes);
    Step step{op, dtype, call.clone(), kind == Kind::Draw};
    if (!step.call) fail<ValueError>(op, "it takes a pointer or a span, which cannot be recorded");
    if (!launch()) return false;
    add(std::move(step));
    return true;
  }

  void recordCopy(const End& to, const End& from, const backend::Loop<2>& loop,
                  const std::function<void()>& launch) override {
    const detail::RecorderScope hidden(nullptr);
    admit(kCopy, *to.tensor, true);
    const bool isHostData = from.tensor == nullptr || isWrappedInside(*from.tensor);
    if (!isHostData) admit(kCopy, *from.tensor, false);
    launch();
    Tensor target = viewOf(to, loop.shape, loop.strides[Copy::kTo]);
    Tensor source = isHostData ? target : viewOf(from, loop.shape, loop.strides[Copy::kFrom]);
    if (isHostData) {  // Host values become a constant: what they have just made, without the repeats.
      for (int axis = 0; axis < loop.rank(); ++axis) {
        if (loop.strides[Copy::kFrom][axis] == 0) source = source.slice(axis, {.stop = 1});
      }
      source = source.clone().expand(loop.shape);
    }
    const auto walk = detail::oriented({loop.shape, {target.strides(), source.strides()}});
    add({kCopy, to.dtype,
         std::make_unique<detail::SavedCallOf<decltype(copyWithinDevice)>>(copyWithinDevice, target, source, walk)});
  }

  void addInput(const Tensor& alias) {
    const detail::RecorderScope hidden(nullptr);
    requireOneDevice(kCompile, alias);
    recording.inputs.push_back(standInFor(alias, Role::Input));
  }

  /// Copies the tensor unless the function made it, and it is all of its storage.
  Tensor addResult(Tensor result) {
    const auto known = standIns_.find(&result.impl());
    const Role role = known != standIns_.end() ? recording.bufferOf(known->second).role : roleOf(result);
    if (role != Role::Temporary || !fillsStorage(result)) result = result.clone();
    const detail::RecorderScope hidden(nullptr);
    requireOneDevice(kCompile, result);
    recording.bufferOf(recording.results.emplace_back(standInFor(result, Role::Result))).role = Role::Result;
    return result;
  }

  /// A replay would leave such a tensor as it is, where the function would have put a new one in its place.
  void requireNoneKept() const {
    for (const auto& [address, standIn] : standIns_) {
      const Role role = recording.bufferOf(standIn).role;
      if (role == Role::Captured || made_.at(address).use_count() == (role == Role::Result ? 1 : 0)) continue;
      fail<ValueError>(kCompile,
                       "the function keeps a tensor of {} {} values past its end; return it, or write into one that is "
                       "there already",
                       standIn.size(), standIn.dtype());
    }
  }

 private:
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
  [[nodiscard]] bool isWrappedInside(const Tensor& real) const {
    if (!made_.contains(&real.impl()) || !real.impl().storage().isOutside()) return false;
    const auto known = standIns_.find(&real.impl());
    return known == standIns_.end() || recording.bufferOf(known->second).role != Role::Input;
  }

  [[nodiscard]] Role roleOf(const Tensor& real) const {
    const auto made = made_.find(&real.impl());
    return made != made_.end() && !made->second.expired() && !real.impl().storage().isOutside() ? Role::Temporary
                                                                                                : Role::Captured;
  }

  Tensor standInFor(const Tensor& real, Role roleIfNew) {
    if (const auto made = made_.find(&real.impl()); made != made_.end() && made->second.expired()) {
      standIns_.erase(made->first);  // That was another storage, at the same address.
      made_.erase(made);
    }
    auto known = standIns_.find(&real.impl());
    if (known == standIns_.end()) {
      const bool isHostData = roleIfNew == Role::Captured && isWrappedInside(real);
      const Tensor kept = isHostData ? real.withLayout({{real.impl().capacity()}, {1}}).clone() : real;
      known = standIns_.emplace(&real.impl(), recording.addBuffer(roleIfNew, kept)).first;
    }
    return known->second.withLayout(real.layout());
  }

  void add(Step step) {
    step.call->replaceTensors([&](const Tensor& real) { return standInFor(real, roleOf(real)); });
    for (const auto [tensor, writes] : step.uses()) recording.bufferOf(*tensor).isWritten |= writes;
    recording.steps.push_back(std::move(step));
  }

  bool hasDevice_ = false;
  std::unordered_map<const TensorImpl*, std::weak_ptr<TensorImpl>> made_;
  std::unordered_map<const TensorImpl*, Tensor> standIns_;
};

}  // namespace

Recording record(const CompiledFunction::Function& function, std::span<const Tensor> inputs,
                 std::vector<Tensor>& results) {
  // The aliases know nothing of the work on their inputs. That is over before they start, and theirs when they end.
  for (const Tensor& input : inputs) detail::touch(input, /*writes=*/true);
  if (!inputs.empty()) Stream::current(inputs[0].device()).synchronize();

  Recorder recorder;
  {
    const detail::RecorderScope scope(&recorder);
    std::vector<Tensor> aliases;
    for (const Tensor& input : inputs) recorder.addInput(aliases.emplace_back(aliasOf(input)));
    results = function(aliases);
    for (Tensor& result : results) result = recorder.addResult(result);
  }
  recorder.requireNoneKept();
  std::ranges::stable_partition(recorder.recording.steps, &Step::isDraw);
  return std::move(recorder.recording);
}

}  // namespace tenon::graph
