// Steps are gathered into groups that stay open while nothing outside them depends on their order, so a run is fused
// even if other work comes in between.

#include <algorithm>
#include <list>

#include <tenon/backend/copy.hpp>
#include <tenon/kernels/fused.hpp>

#include <tenon/error.hpp>
#include "core/checks.hpp"
#include "graph/fused_step.hpp"
#include "graph/passes.hpp"

namespace tenon::graph {
namespace {

constexpr std::size_t kMaxSteps = 32;
constexpr std::size_t kMaxOpenGroups = 8;

/// Indices of steps, in order.
using Group = std::vector<std::size_t>;

/// A backend's own copy moves such data by tiles.
bool isLargeTranspose(const Step& step) {
  if (step.op != kCopy || step.out().size() < 1 << 16) return false;
  backend::Loop<2> loop{step.out().shape(), {step.out().strides(), step.uses().begin()[1].tensor->strides()}};
  return backend::Copy{nullptr, nullptr, step.dtype, step.dtype, loop.simplify()}.transposedAxis() >= 0;
}

class ElementwiseFusion {
 public:
  explicit ElementwiseFusion(Recording& recording)
      : recording_(recording), steps_(recording.steps), users_(recording.users()) {}

  void run() {
    for (std::size_t i = 0; i < steps_.size(); ++i) add(i);
    for (const Group& group : open_) close(group);
    steps_ = std::move(done_);
  }

 private:
  void add(std::size_t index) {
    const bool fuses = isFusable(steps_[index]) && !isLargeTranspose(steps_[index]);
    Group joined{index};
    std::erase_if(open_, [&](const Group& group) {
      if (!anyClash(group, index, [](const Tensor& /*a*/, const Tensor& /*b*/) { return true; })) return false;
      if (fuses && mayJoin(group, joined)) {
        joined.insert(joined.end() - 1, group.begin(), group.end());
      } else {
        close(group);
      }
      return true;
    });
    if (!fuses) return close(joined);
    open_.push_back(std::move(joined));
    if (open_.size() <= kMaxOpenGroups) return;
    close(open_.front());
    open_.pop_front();
  }

  /// Whether `holds` for any view of the group and one of the step that share a buffer, with one of them written.
  template <class Predicate>
  [[nodiscard]] bool anyClash(const Group& group, std::size_t index, const Predicate& holds) const {
    for (const std::size_t member : group) {
      for (const auto& a : steps_[member].uses()) {
        for (const auto& b : steps_[index].uses()) {
          if ((a.writes || b.writes) && a.tensor->sharesStorage(*b.tensor) && holds(*a.tensor, *b.tensor)) return true;
        }
      }
    }
    return false;
  }

  /// The last of `others` is the new step.
  [[nodiscard]] bool mayJoin(const Group& group, const Group& others) const {
    const auto isEntangled = [](const Tensor& a, const Tensor& b) { return !isSameView(a, b) && mayOverlap(a, b); };
    if (steps_[group[0]].out().shape() != steps_[others.back()].out().shape() ||
        group.size() + others.size() > kMaxSteps || anyClash(group, others.back(), isEntangled)) {
      return false;
    }
    Group all = group;
    all.insert(all.end(), others.begin(), others.end());
    return countTensors(all) <= kernels::FusedProgram::kMaxTensors;
  }

  /// Those that it would load or store.
  [[nodiscard]] std::size_t countTensors(const Group& group) const {
    std::vector<const Tensor*> known;
    std::size_t count = 0;
    for (const std::size_t member : group) {
      for (const auto [tensor, writes] : steps_[member].uses()) {
        if (writes || std::ranges::any_of(known, [&](const Tensor* x) { return isSameView(*x, *tensor); })) continue;
        known.push_back(tensor);
        ++count;
      }
      known.push_back(&steps_[member].out());
      count += isNeededAfter(group, steps_[member].out()) ? 1 : 0;
    }
    return count;
  }

  [[nodiscard]] bool isNeededAfter(const Group& group, const Tensor& view) const {
    if (recording_.bufferOf(view).role != Buffer::Role::Temporary) return true;
    const IndexLists::List& users = users_[Recording::indexOf(view)];
    return std::any_of(std::ranges::lower_bound(users, std::ranges::min(group)), users.end(),
                       [&](std::size_t user) { return std::ranges::count(group, user) == 0; });
  }

  void close(const Group& group) {
    std::vector<const Step*> members;
    for (const std::size_t index : group) members.push_back(&steps_[index]);
    if (group.size() > 1) {
      try {
        Step fused = fusedStep(members, [&](const Tensor& view) { return isNeededAfter(group, view); });
        fused.label = members.back()->label;
        if (fused.call) return done_.push_back(std::move(fused));
      } catch (const OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch): the steps serve as they are.
      }
    }
    for (const std::size_t index : group) done_.push_back(std::move(steps_[index]));
  }

  const Recording& recording_;
  std::vector<Step>& steps_;
  IndexLists users_;
  std::list<Group> open_;  // No two of them clash.
  std::vector<Step> done_;
};

}  // namespace

void fuseElementwise(Recording& recording) {
  if (registry::find<kernels::Fuse>(backend::backendId(recording.device)) != nullptr)
    ElementwiseFusion(recording).run();
}

}  // namespace tenon::graph
