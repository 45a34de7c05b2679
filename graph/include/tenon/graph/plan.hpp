#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <tenon/compile.hpp>

/// The parts of `compile`, for a model, which has its own keys for its plans and its own cache of them.
namespace tenon::graph {

class Arenas;
class ExecutionPlan;

/// The memory in which plans run. It has one arena for each run that is under way at once, which grows to what the
/// largest plan needs. An idle arena yields as a `backend::Cache` does. Copies share the arenas, and so may threads.
class TENON_API ArenaPool {
 public:
  /// A run throws OutOfMemoryError if the arenas and the results that it makes would take more than `maxBytes`.
  explicit ArenaPool(std::int64_t maxBytes = INT64_MAX);

 private:
  friend class Plan;
  std::shared_ptr<Arenas> arenas_;
};

struct PlanOptions {
  bool foldsEpilogues = true;
  bool fusesElementwise = true;
  bool fusesLayers = true;
  /// Whether a captured graph uses the inputs that it writes to where they lie, and never copies of them. Each set of
  /// their addresses then needs a graph of its own.
  bool writesInputsInPlace = false;
};

/// The kernels that a function comes to for one set of shapes and strides, and the places of its temporaries in an
/// arena. It holds no such memory. Copies share the plan, and so may threads.
class TENON_API Plan {
 public:
  /// The function has no effect but its results. Its kernels do not run, unless one has no dry run.
  Plan(ArenaPool pool, const CompiledFunction::Function& function, std::span<const Tensor> inputs,
       const PlanOptions& options);

  /// `outputs` has a place for each result. One that is defined is written to, and the others get new tensors.
  /// `heldBytes` is what the caller holds besides, which counts against the pool's limit.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, std::int64_t heldBytes = 0) const;

  /// Tensors with the results' layouts and dtypes, and no memory.
  [[nodiscard]] std::span<const Tensor> results() const;

  /// About how much memory it takes.
  [[nodiscard]] std::int64_t bytes() const;

  /// Whether its runs are launches of a graph, which is costly to capture again.
  [[nodiscard]] static bool capturesOn(Device device);

 private:
  ArenaPool pool_;
  std::shared_ptr<ExecutionPlan> plan_;
};

/// Whether this thread has to call functions rather than run their plans: within a compiled function, or in check mode.
[[nodiscard]] TENON_API bool mustRunEagerly() noexcept;

/// The function's results, each with storage of its own.
[[nodiscard]] TENON_API std::vector<Tensor> runEagerly(const CompiledFunction::Function& function,
                                                       std::span<const Tensor> inputs);

/// Throws ValueError within a function that is being recorded, where values cannot be read on the host.
TENON_API void requireValuesFor(std::string_view op);

/// Calls `f`, whose ops run at once, even within a function that is being recorded.
TENON_API void runUnrecorded(const std::function<void()>& f);

}  // namespace tenon::graph
