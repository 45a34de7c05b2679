#pragma once

#include <array>
#include <list>
#include <memory>
#include <mutex>

#include <tenon/backend/dispatch.hpp>

#include "runtime/commands.hpp"
#include "runtime/timeline.hpp"

namespace tenon::vulkan {

using backend::ceilDiv;
using backend::Context;
using backend::Registrar;

/// Host memory for copies to pass through. It is busy until the stream's `submission` has finished.
struct StagingBuffer {
  std::unique_ptr<Buffer> memory;
  std::int64_t used = 0;
  std::uint64_t submission = 0;
};

/// A submission costs as much as several small ops. So work is gathered in a batch while the device has other work.
class VulkanQueue final : public backend::Queue {
 public:
  explicit VulkanQueue(Gpu& gpu);

  void enter() override;
  void leave() noexcept override;
  [[nodiscard]] std::shared_ptr<backend::Marker> mark() override;
  void wait(const std::shared_ptr<backend::Marker>& marker) override;
  [[nodiscard]] bool isIdle() override { return timeline_->reaches(flush()); }
  void synchronize() override;
  void reportFault() override;
  [[nodiscard]] std::unique_ptr<backend::Graph> capture(std::span<const std::vector<std::size_t>> after,
                                                        const std::function<void(std::size_t)>& queueTask) override;

  [[nodiscard]] Gpu& gpu() const noexcept { return gpu_; }
  [[nodiscard]] Timeline& timeline() const noexcept { return *timeline_; }
  /// Submits what has been gathered. It gives the number of the last submission.
  std::uint64_t flush();

  // Between `enter` and `leave`

  void add(const Dispatch& dispatch);
  /// The number that the submission with the latest work has, or will have.
  [[nodiscard]] std::uint64_t lastSubmission();
  [[nodiscard]] bool isCapturing() const noexcept { return capture_ != nullptr; }
  /// Where shaders report a bad index.
  [[nodiscard]] const void* fault() const noexcept { return fault_->onDevice(); }
  /// The one in use comes first.
  [[nodiscard]] std::array<StagingBuffer, 2>& staging() noexcept { return staging_; }

 private:
  class RecordedGraph;

  struct Batch {
    explicit Batch(Gpu& gpu) : commands(gpu, VK_COMMAND_BUFFER_LEVEL_PRIMARY) {}

    Commands commands;
    std::uint64_t submission = 0;
    std::size_t weight = 0;  ///< Roughly, its dispatches.
    std::vector<VkSemaphore> awaited;
    std::vector<std::uint64_t> awaitedValues;
    std::vector<std::shared_ptr<const void>> held;  ///< What its work uses.
  };

  struct Capture {
    Commands& commands;
    std::size_t task = 0;
    std::size_t firstUnfenced = 0;  ///< No barrier follows the tasks from this one on.
    bool needsBarrier = false;
  };

  // These need the lock.
  Batch& openBatch();
  void submit();
  void retire();

  Gpu& gpu_;
  std::size_t deviceQueue_;
  std::shared_ptr<Timeline> timeline_;
  std::shared_ptr<Buffer> fault_;
  std::array<StagingBuffer, 2> staging_;
  Capture* capture_ = nullptr;
  int depth_ = 0;

  std::mutex mutex_;
  std::uint64_t submitted_ = 0;
  std::list<Batch> open_;  // One or none. A batch is spliced from list to list.
  std::list<Batch> running_;
  std::list<Batch> spare_;
};

[[nodiscard]] inline VulkanQueue& queueOf(const Context& context) { return context.queue<VulkanQueue>(); }

}  // namespace tenon::vulkan
