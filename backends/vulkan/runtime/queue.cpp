#include "runtime/queue.hpp"

#include <algorithm>

#include <tenon/error.hpp>
#include <tenon/kernels/index.hpp>

namespace tenon::vulkan {
namespace {

constexpr std::size_t kFullBatch = 32;
constexpr std::size_t kMaxRunningBatches = 64;

/// As fault.glsl writes it.
struct Fault {
  const char* op;
  std::int64_t index;
  std::int64_t extent;
};

struct TimelineMarker final : backend::Marker {
  TimelineMarker(std::shared_ptr<Timeline> of, std::uint64_t at) : timeline(std::move(of)), value(at) {}

  [[nodiscard]] bool isDone() const override { return timeline->reaches(value); }
  void synchronize() const override { timeline->await(value); }

  std::shared_ptr<Timeline> timeline;
  std::uint64_t value;
};

}  // namespace

class VulkanQueue::RecordedGraph final : public backend::Graph {
 public:
  RecordedGraph(std::shared_ptr<const Commands> commands, std::shared_ptr<Buffer> fault)
      : commands_(std::move(commands)), fault_(std::move(fault)) {}

  bool launch(backend::Queue& queue) override {
    auto& mine = static_cast<VulkanQueue&>(queue);
    // Its shaders would report a bad index to another queue, and secondary command buffers do not nest.
    if (mine.fault_ != fault_ || mine.isCapturing()) return false;
    const std::scoped_lock lock(mine.mutex_);
    Batch& batch = mine.openBatch();
    batch.held.push_back(commands_);
    batch.commands.addBarrier();
    vkCmdExecuteCommands(batch.commands.handle(), 1, &commands_->handle());
    batch.weight += kFullBatch;
    return true;
  }

 private:
  std::shared_ptr<const Commands> commands_;
  std::shared_ptr<Buffer> fault_;
};

VulkanQueue::VulkanQueue(Gpu& gpu)
    : gpu_(gpu),
      deviceQueue_(gpu.nextQueue()),
      timeline_(std::make_shared<Timeline>(gpu)),
      fault_(std::make_shared<Buffer>(gpu.memory, Buffer::Use::Host, sizeof(Fault))) {
  new (fault_->onHost()) Fault{};
}

void VulkanQueue::enter() {
  gpu_.checkVital();
  ++depth_;
}

void VulkanQueue::leave() noexcept {
  if (--depth_ > 0) return;
  try {
    const std::scoped_lock lock(mutex_);
    if (!open_.empty() && (open_.front().weight >= kFullBatch || timeline_->reaches(submitted_))) submit();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the batch is still open, or the device lost.
  }
}

std::shared_ptr<backend::Marker> VulkanQueue::mark() { return std::make_shared<TimelineMarker>(timeline_, flush()); }

void VulkanQueue::wait(const std::shared_ptr<backend::Marker>& marker) {
  const auto& [timeline, value] = static_cast<const TimelineMarker&>(*marker);
  if (&timeline->gpu() != &gpu_) return marker->synchronize();
  if (timeline == timeline_ || marker->isDone()) return;
  const std::scoped_lock lock(mutex_);
  Batch& batch = openBatch();
  batch.held.push_back(timeline);
  batch.awaitedValues.resize(batch.awaited.size() + 1);
  batch.awaitedValues.back() = value;
  batch.awaited.push_back(timeline->handle());
}

void VulkanQueue::synchronize() {
  timeline_->await(flush());
  const std::scoped_lock lock(mutex_);
  retire();
}

void VulkanQueue::reportFault() {
  Fault& fault = *reinterpret_cast<Fault*>(fault_->onHost());
  if (std::atomic_ref(fault.op).load() == nullptr) return;
  const Fault seen = fault;
  if (const char* op = std::atomic_ref(fault.op).exchange(nullptr)) kernels::throwBadIndex(op, seen.index, seen.extent);
}

std::unique_ptr<backend::Graph> VulkanQueue::capture(std::span<const std::vector<std::size_t>> after,
                                                     const std::function<void(std::size_t)>& queueTask) {
  if (isCapturing()) return nullptr;
  const auto commands = std::make_shared<Commands>(gpu_, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
  commands->begin();
  Capture state{*commands};
  capture_ = &state;
  const std::unique_ptr<VulkanQueue, void (*)(VulkanQueue*)> ending(this,
                                                                    [](auto* queue) { queue->capture_ = nullptr; });
  for (; state.task < after.size(); ++state.task) {
    state.needsBarrier = std::ranges::any_of(after[state.task], [&](auto task) { return task >= state.firstUnfenced; });
    queueTask(state.task);
  }
  check(commands->end());
  return std::make_unique<RecordedGraph>(commands, fault_);
}

std::uint64_t VulkanQueue::flush() {
  const std::scoped_lock lock(mutex_);
  if (!open_.empty()) submit();
  return submitted_;
}

void VulkanQueue::add(const Dispatch& dispatch) {
  if (isCapturing()) {
    if (std::exchange(capture_->needsBarrier, true)) {
      capture_->commands.addBarrier();
      capture_->firstUnfenced = capture_->task;
    }
    return capture_->commands.add(dispatch);
  }
  const std::scoped_lock lock(mutex_);
  Batch& batch = openBatch();
  batch.commands.addBarrier();
  batch.commands.add(dispatch);
  if (++batch.weight >= kFullBatch) submit();
}

std::uint64_t VulkanQueue::lastSubmission() {
  const std::scoped_lock lock(mutex_);
  return submitted_ + open_.size();
}

VulkanQueue::Batch& VulkanQueue::openBatch() {
  if (open_.empty()) {
    if (running_.size() >= kMaxRunningBatches) timeline_->await(running_.front().submission);
    retire();
    if (spare_.empty()) spare_.emplace_back(gpu_);
    spare_.front().commands.begin();
    open_.splice(open_.end(), spare_, spare_.begin());
  }
  return open_.front();
}

void VulkanQueue::submit() {
  Batch& batch = open_.front();
  batch.submission = submitted_ + 1;
  const Uint waits = batch.awaited.size();
  const std::vector<VkPipelineStageFlags> stages(waits.value, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  const VkTimelineSemaphoreSubmitInfo values{VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                             nullptr,
                                             waits.value,
                                             batch.awaitedValues.data(),
                                             1,
                                             &batch.submission};
  gpu_.checkVital();
  gpu_.checkVital(batch.commands.end());
  gpu_.checkVital(gpu_.submit(deviceQueue_, {VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, waits.value, batch.awaited.data(),
                                             stages.data(), 1, &batch.commands.handle(), 1, &timeline_->handle()}));
  ++submitted_;
  running_.splice(running_.end(), open_);
}

void VulkanQueue::retire() {
  while (!running_.empty() && timeline_->reaches(running_.front().submission)) {
    Batch& batch = running_.front();
    batch.weight = 0;
    batch.awaited.clear();
    batch.held.clear();
    spare_.splice(spare_.begin(), running_, running_.begin());
  }
}

}  // namespace tenon::vulkan
