#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/recording.hpp"

// The passes over a recording, in the order in which they run.
namespace tenon::graph {

/// Drops the steps that affect nothing that the caller can see.
void dropDeadSteps(Recording& recording);

// These make one step of a layer that is spelt out, where the backend has a kernel for it. They may leave dead steps.

class StepEditor;

void fuseAttention(Recording& recording, StepEditor& editor);
/// Some exporters repeat shared heads even for an operator that could share them.
void shareRepeatedHeads(Recording& recording, StepEditor& editor);
void fuseRotaryEmbeddings(Recording& recording, StepEditor& editor);

/// Folds a bias, a residual and an activation into the product or the convolution before them, where the backend's
/// kernel takes that.
void foldEpilogues(Recording& recording);

// So do these, which come after the epilogues.

/// A pointwise convolution, and the depthwise one that reads it.
void fuseConvolutions(Recording& recording, StepEditor& editor);
/// The rotation of one token, its writing into the cache, and attention over that.
void fuseAppends(Recording& recording, StepEditor& editor);
/// The products that share a few rows, with their RMS norm and their gate.
void fuseProjections(Recording& recording, StepEditor& editor);

/// Makes one step of each run of element-wise ops and casts, where the backend can.
void fuseElementwise(Recording& recording);

/// Chains of steps that may run side by side.
struct Branches {
  static constexpr std::size_t kMaxCount = 4;

  /// A point in the work: on each branch, every step before this index is done.
  struct VectorClock : std::array<std::size_t, kMaxCount> {
    void join(const VectorClock& other);
    [[nodiscard]] bool covers(const VectorClock& other) const;
  };

  // Each of these has an entry for each step.
  std::vector<std::size_t> branch;
  std::vector<std::vector<std::size_t>> after;  ///< The steps that it waits for, if there are several branches.
  std::vector<VectorClock> done;                ///< When it ends.
};

[[nodiscard]] Branches splitIntoBranches(const Recording& recording, std::size_t count);

/// Where the temporaries lie in one block of memory.
struct MemoryPlan {
  std::vector<std::int64_t> offsets;  ///< In bytes, for each buffer.
  std::int64_t bytes = 0;
};

/// Two temporaries share memory only if the branches already put every use of one before every use of the other.
[[nodiscard]] MemoryPlan planMemory(const Recording& recording, const Branches& branches);

}  // namespace tenon::graph
