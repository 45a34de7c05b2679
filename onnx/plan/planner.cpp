#include "onnx/planner.hpp"

#include <algorithm>

namespace tenon::onnx {
namespace {

/// A plan takes a few kilobytes for each kernel. Where it is a captured graph, making it again takes several times as
/// long as running it, so more of them are kept. There is always room for all the segments of one run.
backend::TwoQueueCache<const Segment> makeSegmentCache(Device device, std::size_t instructions) {
  constexpr std::int64_t kMegabyte = 1 << 20;
  constexpr std::int64_t kBytesAnInstruction = 10 << 10;
  const bool captures = graph::Plan::capturesOn(device);
  const std::int64_t frequent =
      std::max((captures ? 192 : 28) * kMegabyte, static_cast<std::int64_t>(instructions) * kBytesAnInstruction);
  return {(captures ? 64 : 4) * kMegabyte, frequent, std::max<std::size_t>(4096, instructions)};
}

/// All that a segment's plan depends on. It is on the stack for all but the longest lists of values.
using SegmentKey = fmt::basic_memory_buffer<std::int64_t, 256>;

void describe(const RunState& state, SegmentKey& key) {
  key.push_back(static_cast<std::int64_t>(state.position));
  for (const auto& [id, tensor, isKnown, sequence] : state.values) {
    key.push_back(static_cast<std::int64_t>(id));
    if (!tensor.defined()) {  // A segment only carries such a value past.
      key.push_back(-1);
      continue;
    }
    key.push_back(static_cast<std::int64_t>(tensor.dtype()) << 8 | tensor.rank() << 1 | std::int64_t{isKnown});
    key.append(tensor.shape().begin(), tensor.shape().end());
    if (!isKnown) {
      for (int axis = 0; axis < tensor.rank(); ++axis)
        key.push_back(tensor.shape()[axis] > 1 ? tensor.strides()[axis] : 0);
      continue;
    }
    const std::size_t start = key.size();
    key.resize(start + static_cast<std::size_t>(tensor.size()));
    std::fill(key.begin() + start, key.end(), 0);
    tensor.copyCastTo(key.data() + start, tensor.dtype(), tensor.size());
  }
}

}  // namespace

Planner::Planner(const Executable& model, const graph::PlanOptions& options, std::int64_t room,
                 std::size_t instructions)
    : model_(model),
      options_(options),
      room_(room),
      arenas_(room),
      segments_(makeSegmentCache(model.device, instructions)) {}

std::shared_ptr<const Segment> Planner::segmentAt(const Request& request, const RunState& state) {
  const std::vector<std::size_t>& outputs = request.schedule.outputPositions;
  SegmentKey key;
  key.push_back(std::ssize(outputs));
  if (outputs.size() < model_.program.graph.outputs.size()) std::ranges::copy(outputs, std::back_inserter(key));
  describe(state, key);
  const std::span<const std::int64_t> view(key.data(), key.size());
  return segments_.get(model_.device, view, [&] {
    const auto segment = std::make_shared<const Segment>(model_, request.schedule, request.blockAt(state.position),
                                                         state, arenas_, options_);
    return backend::Sized{segment, segment->bytes() + static_cast<std::int64_t>(view.size_bytes())};
  });
}

std::shared_ptr<const Segment> Planner::wholeSegment(std::span<const std::int64_t> key, const Schedule& schedule,
                                                     const std::function<RunState()>& start) {
  return segments_.get(model_.device, key, [&] {
    graph::PlanOptions options = options_;
    options.writesInputsInPlace = true;
    const auto segment =
        std::make_shared<const Segment>(model_, schedule, Block{schedule.end() + 1, {}}, start(), arenas_, options);
    return backend::Sized{segment, segment->bytes() + static_cast<std::int64_t>(key.size_bytes())};
  });
}

void Planner::requireRoomFor(std::int64_t bytes) const {
  if (bytes > room_)
    fail<OutOfMemoryError>("the run's values take {} bytes, and the model's memory limit leaves {}", bytes, room_);
}

}  // namespace tenon::onnx
