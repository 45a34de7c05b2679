#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <tenon/backend/label.hpp>
#include <tenon/backend/saved_call.hpp>
#include <tenon/compile.hpp>

#include "core/storage.hpp"
#include "graph/index_lists.hpp"

namespace tenon::graph {

inline constexpr std::string_view kCompile = "compile";
inline constexpr std::string_view kCopy = "copyCast";

/// One storage that the function used.
struct Buffer {
  enum class Role { Input, Result, Captured, Temporary };

  Role role;
  /// Flat, and never allocated. Steps hold views of it. Until a replay binds it, it has an address that leads nowhere,
  /// with the alignment that its memory had while recording.
  Tensor placeholder;
  Tensor captured{};  ///< The real storage, flat.
  bool isWritten = false;
  bool isUsed = true;  ///< Only an input or a result is kept without being so.
};

/// One run of a kernel. It may also read what it writes to, and may write only a part of it.
struct Step {
  std::string_view op;
  DType dtype;
  std::unique_ptr<detail::SavedCall> call;
  bool isDraw = false;              ///< See Recorder::StepKind.
  std::int64_t workspaceBytes = 0;  ///< As far as a dry run has told.
  std::shared_ptr<const backend::Label> label{};

  [[nodiscard]] const backend::Uses& uses() const { return call->uses; }
  [[nodiscard]] const Tensor& out() const { return *uses().begin()->tensor; }

  /// The arguments, if the step is of that slot.
  template <class Slot>
  [[nodiscard]] auto* argumentsOf() const {
    auto* const typed =
        op == Slot::name ? dynamic_cast<detail::SavedCallOf<typename Slot::Signature>*>(call.get()) : nullptr;
    return typed != nullptr ? &typed->arguments : nullptr;
  }
};

/// Runs `call`, which is the step's on real memory, as one op on `uses`. It shows in the trace.
void runStep(const Step& step, detail::SavedCall& call, std::span<const backend::Uses::Use> uses);

/// What a function does, as steps on placeholders.
class Recording {
 public:
  Device device;
  std::vector<Step> steps;  ///< The draws come first.
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;  ///< Each fills a buffer of its own.

  [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }
  [[nodiscard]] static std::size_t indexOf(const Tensor& view) { return view.impl().storage().bufferIndex; }
  [[nodiscard]] const Buffer& bufferOf(const Tensor& view) const { return buffers_[indexOf(view)]; }
  [[nodiscard]] Buffer& bufferOf(const Tensor& view) { return buffers_[indexOf(view)]; }

  /// Adds a buffer like the storage of `real`, and gives its index.
  std::size_t addBuffer(Buffer::Role role, const Tensor& real);

  /// For each buffer, the steps that use it, in order.
  [[nodiscard]] IndexLists users() const;

  /// Asks the step's kernel, which must support that, whether it takes the call. If so, it notes the workspace.
  [[nodiscard]] bool dryRun(Step& step) const;

  /// Called once all buffers are there.
  void finish();

  /// Called once the passes are done. It renumbers the buffers.
  void dropUnusedBuffers();

  [[nodiscard]] const std::vector<backend::Uses::Use>& captured() const { return captured_; }

  /// Whether a replay on these inputs gives what the function would: nothing that it writes to overlaps another input
  /// or a captured tensor, or is read-only.
  [[nodiscard]] bool mayReplayOn(std::span<const Tensor> given) const;

 private:
  std::vector<Buffer> buffers_;
  std::vector<backend::Uses::Use> captured_;
  bool capturedOverlap_ = false;
  std::int64_t placeholderBytes_ = 0;
};

/// Whether the view holds every element of its storage once, with no stride negative.
[[nodiscard]] bool fillsStorage(const Tensor& view);

/// A GPU library may decline a call that it took while recording, if an operand is less aligned than it was.
[[nodiscard]] bool isAligned(const Tensor& x);

/// Whether a replay would have to copy the input, and that with far more gaps than values.
[[nodiscard]] bool isCostlyToAlign(const Tensor& input);

[[nodiscard]] std::int64_t bytesOfStorage(const Tensor& view);

/// Rounded up to the alignment of all that lies in an arena.
[[nodiscard]] std::int64_t alignedBytes(std::int64_t bytes);

/// New storage with the dtype, device and capacity of that of `view`.
[[nodiscard]] Tensor storageLike(const Tensor& view);

/// What the first call of a function leaves.
struct FirstCall {
  Recording recording;
  /// If the function's ops had to run, and must not again, its results. Otherwise the caller replays the recording.
  std::optional<std::vector<Tensor>> results;
};

/// What a function may do besides giving its results.
enum class Effects { Any, None };

/// Calls the function, and records its ops instead of running them. They do run, in order, if it meets a kernel that
/// has no dry run or, unless it has no effects, if it throws or cannot be replayed on these inputs.
[[nodiscard]] FirstCall record(const CompiledFunction::Function& function, std::span<const Tensor> inputs,
                               Effects effects);

}  // namespace tenon::graph
