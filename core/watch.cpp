#include "core/watch.hpp"

#include <utility>

#include <tenon/exact.hpp>
#include <tenon/stream.hpp>

#include "core/check_mode.hpp"
#include "core/device_state.hpp"
#include "core/fail.hpp"
#include "core/recorder.hpp"
#include "core/storage.hpp"
#include "core/trace.hpp"
#include "registry/catalog.hpp"

namespace tenon::detail {

namespace {

using backend::Copy;

std::string describe(DType dtype, const Shape& shape) { return fmt::format("{} {}", dtype, shape); }

OpRecord recordOf(const KernelCall& call, std::string kernel) {
  OpRecord record{call.op, call.dtype, call.uses.commonDevice(call.op), std::move(kernel)};
  for (const auto [tensor, writes] : call.uses) {
    (writes ? record.outputs : record.inputs).push_back(describe(tensor->dtype(), tensor->shape()));
  }
  return record;
}

/// The time counts the device's work, and none that was queued before.
bool traced(OpRecord record, const std::function<bool()>& launch) {
  if (!isOn(kTrace)) return launch();
  const Stream stream = Stream::current(record.device);
  stream.synchronize();
  const TraceClock::time_point start = TraceClock::now();
  const bool ran = launch();
  stream.synchronize();
  if (!ran) record.kernel = "declined";
  trace(record, start);
  return ran;
}

std::vector<Tensor> writtenBy(const backend::Uses& uses) {
  std::vector<Tensor> tensors;
  for (const auto [tensor, writes] : uses) {
    if (writes) tensors.push_back(*tensor);
  }
  return tensors;
}

/// One side of a copy, on `reference`.
Tensor mirror(const End& end, const Shape& shape, const Strides& strides) {
  if (end.tensor != nullptr) {
    return detail::mirror(end.tensor->withLayout({shape, strides, end.tensor->layout().offset + end.offset}));
  }
  Tensor values(shape, end.dtype, referenceDevice());
  transfer(End(values), end, {shape, {values.strides(), strides}});
  return values;
}

}  // namespace

bool isThreadWatched() noexcept {
  return isOn(kTrace) || isOn(kCheck) || Recorder::current() != nullptr || backend::isDryRun();
}

bool watchByTrace(const KernelCall& call, const std::function<bool()>& launch) {
  return isOn(kTrace) ? traced(recordOf(call, registry::backendName(call.backend)), launch) : launch();
}

bool watch(const KernelCall& call, const std::function<bool()>& launch, SavedCall& saved,
           const registry::Table& kernels) {
  // A kernel is calling an op. Whichever way that goes, it does not change whether the kernel takes its own call.
  if (backend::isDryRun()) return !registry::supportsDryRun(saved.kernel) || launch();
  if (Recorder* const recorder = Recorder::current()) {
    return recorder->record(Recorder::StepKind::Kernel, call.op, call.dtype, saved,
                            [&] { return watch(call, launch, saved, kernels); });
  }
  if (!isOn(kCheck)) return watchByTrace(call, launch);
  const OpRecord record = recordOf(call, registry::backendName(call.backend));
  saved.kernel = registry::at<void()>(kernels, backend::backendId(referenceDevice()), call.dtype);
  if (saved.kernel == nullptr || record.device == referenceDevice()) return traced(record, launch);

  const Mute inner(kCheck);      // This check covers the ops that the kernel calls.
  std::vector<Tensor> operands;  // As they are before the op.
  {
    const Mute own(kTrace);
    for (const auto& use : saved.uses) operands.push_back(mirror(*use.tensor));
  }
  if (!traced(record, launch)) return false;

  const Mute own(kTrace);
  const ExactScope inexact(false);  // The reference has no exact mode.
  // Fetched first, so that a fault in the input comes from the device, and once.
  std::vector<Tensor> results = writtenBy(call.uses);
  for (Tensor& result : results) result = mirror(result);
  const auto runOnReference = [&](const auto& copyOf) {
    auto operand = operands.begin();
    saved.replaceTensors([&](const Tensor& /*earlier*/) { return copyOf(*operand++); });
    backend::Context context(referenceDevice(), saved.uses);
    return saved.run(context) ? writtenBy(saved.uses) : std::vector<Tensor>();
  };
  const std::vector<Tensor> expected = runOnReference([](const Tensor& x) { return mirror(x); });
  for (std::size_t i = 0; i < expected.size(); ++i) {
    requireClose(record, results[i], expected[i], [&] {
      std::mt19937 random;
      return runOnReference([&](const Tensor& x) { return perturbed(x, random); }).at(i);
    });
  }
  return true;
}

void watchComposed(const KernelCall& call) {
  if (isOn(kTrace)) trace(recordOf(call, "composed"), TraceClock::now());
}

void watchCopy(const End& to, const End& from, const backend::Loop<2>& loop, const std::function<void()>& launch) {
  if (backend::isDryRun()) {
    if (to.tensor != nullptr) to.tensor->impl().storage().acquire(nullptr, /*writes=*/true);  // It may be workspace.
    return;
  }
  if (Recorder* const recorder = Recorder::current()) {
    return recorder->recordCopy(to, from, loop);
  }
  const auto isOffHost = [](const End& end) { return end.tensor != nullptr && !end.tensor->device().isHost(); };
  const Device device = (to.tensor == nullptr || (isOffHost(from) && !isOffHost(to)) ? from : to).tensor->device();
  const auto side = [&](const End& end) {
    return std::vector{fmt::format("{} on {}", describe(end.dtype, loop.shape),
                                   end.tensor != nullptr ? toString(end.tensor->device()) : "the host")};
  };
  const OpRecord record{"copyCast", to.dtype, device, std::string(device.backend()), side(from), side(to)};
  const bool checks = isOn(kCheck);
  traced(record, [&] {
    const Mute parts(kTrace | kCheck);
    launch();
    return true;
  });
  if (!checks) return;

  const Mute own(kTrace | kCheck);
  requireEqual(record, mirror(to, loop.shape, loop.strides[Copy::kTo]),
               mirror(from, loop.shape, loop.strides[Copy::kFrom]).to(to.dtype));
}

}  // namespace tenon::detail
