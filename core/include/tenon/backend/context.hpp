#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

#include <tenon/backend/backend.hpp>
#include <tenon/backend/tensor_impl.hpp>
#include <tenon/operand.hpp>
#include <tenon/tensor.hpp>

namespace tenon::detail {
class StreamState;
}

namespace tenon::backend {

/// Whether this thread's kernel is only being asked about a call. Its operands then have layouts and alignments, but
/// no memory. It takes its workspace and returns as it otherwise would, but neither computes nor queues anything. The
/// ops and copies that it calls are dry runs too. See `registry::ModuleOptions`.
[[nodiscard]] TENON_API bool isDryRun() noexcept;

/// The tensors that one op reads and writes.
class Uses {
 public:
  struct Use {
    const Tensor* tensor;
    bool writes;
  };

  static constexpr std::size_t kMaxCount = 16;

  Uses() noexcept {}  // NOLINT(modernize-use-equals-default): spares zeroing the array.

  void add(Use use) { uses_.at(count_++) = use; }

  // A kernel's signature says what it does with each parameter: it writes to a `Tensor&`, and reads the rest.
  void add(Tensor& output) { add(Use{&output, true}); }
  void add(const Tensor& input) { add(Use{&input, false}); }
  void add(const std::optional<Tensor>& input) {
    if (input) add(*input);
  }
  void add(std::span<const Operand> inputs) {
    for (const Operand& input : inputs) {
      if (input.isTensor()) add(input.tensor());
    }
  }
  /// A struct lists the tensors in it by having `tensors()`, which gives a tuple of references.
  template <class Parameter>
  void add([[maybe_unused]] const Parameter& parameter) {
    if constexpr (requires { parameter.tensors(); }) {
      std::apply([this](const auto&... inputs) { (this->add(inputs), ...); }, parameter.tensors());
    }
  }

  [[nodiscard]] const Use* begin() const noexcept { return uses_.data(); }
  [[nodiscard]] const Use* end() const noexcept { return uses_.data() + count_; }

  /// Throws DeviceError, naming `op`, if the tensors are on several.
  [[nodiscard]] TENON_API Device commonDevice(std::string_view op) const;

 private:
  std::array<Use, kMaxCount> uses_;
  std::size_t count_ = 0;
};

/// The span of one op or copy; nothing runs on a device outside one. It takes the thread's current stream for
/// itself, allocates the operands, and makes the stream wait for their other users. When it ends, it stamps them.
class TENON_API Context {
 public:
  /// `uses` must outlive the context.
  Context(Device device, std::span<const Uses::Use> uses);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] Device device() const noexcept { return device_; }

  /// The queue, as the class that the backend's `makeQueue` returns. A synchronous backend has none.
  template <class Q>
  [[nodiscard]] Q& queue() const noexcept {
    return static_cast<Q&>(*queue_);
  }

  /// Makes one more tensor an operand of this op. A kernel needs this for any tensor that it makes or keeps.
  const Tensor& read(const Tensor& tensor) { return hold(tensor, false); }
  Tensor& write(const Tensor& tensor) { return hold(tensor, true); }

  /// Scratch space for the work that this op queues.
  [[nodiscard]] Tensor& temporary(const Shape& shape, DType dtype) { return write(Tensor(shape, dtype, device_)); }
  [[nodiscard]] std::byte* workspace(std::int64_t bytes) { return data(temporary({bytes}, DType::UInt8)); }

 private:
  Tensor& hold(const Tensor& tensor, bool writes);

  Device device_;
  std::span<const Uses::Use> uses_;
  detail::StreamState* stream_;
  Queue* queue_ = nullptr;
  std::forward_list<std::pair<Tensor, bool>> held_;
};

}  // namespace tenon::backend
