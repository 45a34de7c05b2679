#pragma once

#include <algorithm>

#include <tenon/backend/two_queue_cache.hpp>

#include "onnx/segment.hpp"

namespace tenon::onnx {

/// How to get some of a model's outputs.
struct Request {
  Request(Schedule wanted, const Executable& model)
      : schedule(std::move(wanted)), blocks(splitIntoBlocks(schedule, model.host)) {}

  [[nodiscard]] const Block& blockAt(std::size_t position) const {
    return *std::ranges::upper_bound(blocks, position, {}, &Block::end);
  }

  Schedule schedule;
  std::vector<Block> blocks;
};

/// Finds or makes the segments of a model. Threads may share it.
class Planner {
 public:
  /// `room` is the memory that runs may take, and `instructions` the length of the longest schedule.
  Planner(const Executable& model, const graph::PlanOptions& options, std::int64_t room, std::size_t instructions);

  [[nodiscard]] std::shared_ptr<const Segment> segmentAt(const Request& request, const RunState& state);

  /// The first segment of a schedule that is one block, and whose plan writes to its inputs where they lie. The key
  /// starts with a negative number, and stands for the schedule and for all that the plan depends on.
  [[nodiscard]] std::shared_ptr<const Segment> wholeSegment(std::span<const std::int64_t> key, const Schedule& schedule,
                                                            const std::function<RunState()>& start);

  /// Throws OutOfMemoryError if a run cannot hold that much.
  void requireRoomFor(std::int64_t bytes) const;

 private:
  const Executable& model_;
  graph::PlanOptions options_;
  std::int64_t room_;
  graph::ArenaPool arenas_;
  backend::TwoQueueCache<const Segment> segments_;
};

}  // namespace tenon::onnx
