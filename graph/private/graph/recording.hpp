#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <tenon/backend/saved_call.hpp>
#include <tenon/compile.hpp>

namespace tenon::graph {

inline constexpr std::string_view kCompile = "compile";
inline constexpr std::string_view kCopy = "copyCast";

/// One storage that the function used.
struct Buffer {
  enum class Role { Input, Result, Captured, Temporary };

  Role role;
  Tensor standIn;     ///< Flat, and never allocated. Steps hold views of it.
  Tensor captured{};  ///< The real storage, flat.
  bool isWritten = false;
};

/// One run of a kernel. It may also read what it writes to, and may write only a part of it.
struct Step {
  std::string_view op;
  DType dtype;
  std::unique_ptr<detail::SavedCall> call;
  bool isDraw = false;  ///< See Recorder::Kind.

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

/// What a function did. It is replayed only if no buffer that it writes to overlaps another.
class Recording {
 public:
  Device device;
  std::vector<Step> steps;  ///< The draws come first.
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;  ///< Each fills a buffer of its own.

  [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }
  [[nodiscard]] std::size_t indexOf(const Tensor& view) const { return indices_.at(&view.impl()); }
  [[nodiscard]] const Buffer& bufferOf(const Tensor& view) const { return buffers_[indexOf(view)]; }
  [[nodiscard]] Buffer& bufferOf(const Tensor& view) { return buffers_[indexOf(view)]; }

  /// Adds a buffer like the storage of `real`, and gives its stand-in.
  Tensor addBuffer(Buffer::Role role, const Tensor& real);

  /// For each buffer, the steps that use it, in order.
  [[nodiscard]] std::vector<std::vector<std::size_t>> users() const;

 private:
  std::vector<Buffer> buffers_;
  std::unordered_map<const TensorImpl*, std::size_t> indices_;
};

/// Whether the view holds every element of its storage once, with no stride negative.
[[nodiscard]] bool fillsStorage(const Tensor& view);

/// New storage with the dtype, device and capacity of that of `view`.
[[nodiscard]] Tensor storageLike(const Tensor& view);

/// Runs the function, as the caller would have, and records it.
[[nodiscard]] Recording record(const CompiledFunction::Function& function, std::span<const Tensor> inputs,
                               std::vector<Tensor>& results);

}  // namespace tenon::graph
