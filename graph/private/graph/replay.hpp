#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "graph/arenas.hpp"
#include "graph/graph_cache.hpp"
#include "graph/passes.hpp"

namespace tenon::graph {

class ExecutionPlan;

/// A plan's steps, bound to one arena. The arena holds the temporaries, then scratch space for what each branch's
/// kernels allocate, and then copies of those inputs and results whose own memory will not do.
class Replay {
 public:
  /// The first replay of a plan binds the recording's own placeholders, and the others bind copies.
  Replay(const ExecutionPlan& plan, bool isFirst);

  /// As `ExecutionPlan::run`.
  void run(Arenas::Lease& arena, std::span<const Tensor> inputs, std::span<Tensor> outputs);

 private:
  /// Where an input or a result meets the caller's tensor.
  struct Binding {
    std::size_t position;  ///< Among the inputs, and then the results.
    Tensor view;           ///< Of one of the storages.
    bool isWritten;
    const Tensor* given = nullptr;
    bool isDirect = false;    ///< Whether the steps use the caller's memory.
    std::int64_t offset = 0;  ///< Of the copy in the arena, if not.
  };

  [[nodiscard]] bool staysInPlace(const Binding& binding, std::span<const Tensor> inputs) const;
  /// Whether the inputs that stay in place have earned a graph. It sets `addresses_` to theirs.
  [[nodiscard]] bool earnsGraphInPlace(std::span<const Tensor> inputs);

  /// Chooses which bindings are direct, and gives the bytes of arena that the run then needs.
  [[nodiscard]] std::int64_t layOut(bool asGraph, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                                    bool areOutputsFresh);
  [[nodiscard]] bool mayWriteDirectly(const Binding& result, std::span<const Tensor> inputs,
                                      std::span<const Tensor> outputs) const;
  void bind(std::byte* arena);
  void runInScratch(std::size_t index);
  [[nodiscard]] bool launchGraph(backend::Queue& queue);

  const ExecutionPlan& plan_;
  std::vector<TensorImpl*> storages_;  // One for each buffer. They stand for memory, and own none.
  std::vector<detail::SavedCall*> calls_;
  std::vector<Tensor> ownStorages_;
  std::vector<std::unique_ptr<detail::SavedCall>> ownCalls_;
  std::vector<Binding> bindings_;
  std::array<std::int64_t, Branches::kMaxCount> scratchWanted_{};
  std::array<std::int64_t, Branches::kMaxCount + 1> scratchOffsets_{};
  std::vector<backend::Uses::Use> uses_;
  std::byte* arena_ = nullptr;
  GraphCache graphs_;
  GraphCache::Addresses addresses_;  // Of the caller's tensors, if a graph is to use them directly.
  bool isWarm_ = false;  // A shape earns a graph by coming back. Libraries also make their plans at its first run.
  bool hasOutgrownScratch_ = false;
  bool mayCapture_;
};

}  // namespace tenon::graph
