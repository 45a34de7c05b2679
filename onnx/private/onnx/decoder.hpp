#pragma once

#include <optional>
#include <span>

#include "onnx/buckets.hpp"
#include "onnx/cache_store.hpp"
#include "onnx/planner.hpp"

namespace tenon::onnx {

/// The runs of a model that append to its caches in place. Threads may share it.
class Decoder {
 public:
  /// The program still has its constants and attributes.
  Decoder(const Executable& model, const Schedule& plain, std::vector<Cache> caches);

  /// Called once the weights are placed. `room` is the memory that they leave.
  void start(Planner& planner, std::int64_t room);

  /// The inputs with each float32 past of a float16 cache narrowed. Absent if there is none such.
  [[nodiscard]] std::optional<Tensors> withNarrowPasts(const Tensors& inputs) const;

  /// Takes the checked inputs, by id, and gives all the outputs. Absent if this run cannot append.
  [[nodiscard]] std::optional<std::vector<Value>> run(std::span<const Tensor> inputs, const Tensors& into);

  [[nodiscard]] std::int64_t bytesOfCaches() { return store_->bytesInUse(); }

 private:
  struct Run {
    std::span<const Tensor> inputs;
    const Tensors& into;
    std::int64_t past;
  };
  using SegmentPtr = std::shared_ptr<const Segment>;

  [[nodiscard]] std::optional<std::vector<Value>> runInBucket(const Run& run);
  [[nodiscard]] std::optional<std::vector<Value>> runAtLength(const Run& run);

  /// The inputs' shapes, and the values of shape inputs; for a bucket, less the extents that grow with the past.
  [[nodiscard]] backend::CacheKey keyOf(const Run& run, bool isForBucket) const;
  /// How much the run adds to the first cache that it comes to, or 0 if that cannot be told.
  [[nodiscard]] std::int64_t addedBy(const Run& run) const;
  [[nodiscard]] RunState otherInputs(const Run& run) const;

  /// Adds the caches to the state, and runs the plan that `segmentOf` gives for that.
  [[nodiscard]] std::optional<std::vector<Value>> append(const Run& run, std::int64_t total, RunState state,
                                                         const std::function<SegmentPtr(RunState&)>& segmentOf);

  const Executable& model_;
  AppendingSchedule appending_;
  DecoderFacts facts_;
  std::vector<int> cacheAxes_;  // For each input; -1 unless it is a past.
  Planner* planner_ = nullptr;
  std::unique_ptr<CacheStore> store_;
  backend::Cache<const std::unique_ptr<const BucketProgram>> buckets_{{.maxEntries = 32, .yields = false}};
  backend::Cache<const std::int64_t> added_{{.maxEntries = 256, .yields = false}};
};

}  // namespace tenon::onnx
