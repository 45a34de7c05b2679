#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <type_traits>
#include <vector>

#include <tenon/device.hpp>
#include <tenon/dtype.hpp>
#include <tenon/export.hpp>
#include <tenon/layout.hpp>
#include <tenon/scalar.hpp>
#include <tenon/shape.hpp>

namespace tenon {

class Tensor;
class TensorImpl;

namespace detail {
/// Whether no other tensor shares its storage.
inline bool isSoleView(const Tensor& tensor) noexcept;
}  // namespace detail

/// Host values that lie side by side: a vector, an array, a span.
template <class R>
concept HostRange =
    std::ranges::contiguous_range<R> && std::ranges::sized_range<R> && Element<std::ranges::range_value_t<R>>;

/// Python's `start:stop:step`: negative bounds count from the end, and bounds past an end stop there.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};

struct CastOptions {
  /// Throws ValueError, before anything is written, at the first value that does not fit. Waits.
  bool checked = false;
};

/// Describes memory that Tenon did not allocate.
struct WrapOptions {
  std::optional<Strides> strides{};  ///< Row-major if absent.
  /// Adopts the memory: called once, after the last view and the last queued work are gone. It must not throw,
  /// and is not called if `wrap` throws. Without it the memory is borrowed, and must outlive the views.
  std::function<void()> deleter{};
};

/// A view of typed storage on some device. Copies share the storage; `clone` and `to` do not.
/// Work on a tensor may be asynchronous, and reading it on the host waits. See docs/tensors.md.
class TENON_API Tensor {
 public:
  /// A placeholder to assign to. Using it throws ValueError.
  Tensor() noexcept {}  // NOLINT(modernize-use-equals-default): spares zeroing the layout.

  /// Unspecified values. Memory is allocated on first use.
  explicit Tensor(const Shape& shape, DType dtype = DType::Float32, Device device = {}, Order order = Order::RowMajor);

  /// A `cpu` tensor whose copies to and from `device` are asynchronous and need no staging.
  [[nodiscard]] static Tensor pinned(const Shape& shape, DType dtype, Device device);

  /// A tensor over outside memory on `device`. `data` is the first element, aligned to its size.
  [[nodiscard]] static Tensor wrap(void* data, const Shape& shape, DType dtype, Device device,
                                   WrapOptions options = {});
  /// The same, read-only.
  [[nodiscard]] static Tensor wrap(const void* data, const Shape& shape, DType dtype, Device device,
                                   WrapOptions options = {});

  // Properties

  [[nodiscard]] bool defined() const noexcept { return impl_ != nullptr; }
  [[nodiscard]] DType dtype() const { return require().dtype_; }
  [[nodiscard]] Device device() const { return Device(*require().device_); }
  [[nodiscard]] const Layout& layout() const noexcept { return layout_; }
  [[nodiscard]] const Shape& shape() const noexcept { return layout_.shape; }
  [[nodiscard]] const Strides& strides() const noexcept { return layout_.strides; }
  [[nodiscard]] int rank() const noexcept { return shape().size(); }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const noexcept { return shape().product(); }
  /// The extent of one axis. Here and below, a negative axis or index counts from the end.
  [[nodiscard]] std::int64_t size(int axis) const;
  /// The elements that the storage has room for, from this view's offset on.
  [[nodiscard]] std::int64_t capacity() const;
  [[nodiscard]] bool isContiguous(Order order = Order::RowMajor) const noexcept { return layout_.isContiguous(order); }
  [[nodiscard]] bool sharesStorage(const Tensor& other) const noexcept { return defined() && impl_ == other.impl_; }

  // copyCast: the only way that data changes dtype or device

  /// Fills this tensor from `source`, which broadcasts to it and may have any dtype, device and overlap.
  void copyCast(const Tensor& source, CastOptions options = {});

  /// Fills elements `[offset, offset + count)`, in row-major order, from host memory of any alignment.
  /// The memory may be reused on return.
  void copyCast(const void* source, DType dtype, std::int64_t count, std::int64_t offset = 0);

  /// Fills the whole tensor, in row-major order. Throws ShapeError unless there is one value an element.
  template <HostRange R>
  void copyCast(const R& values) {
    const auto count = static_cast<std::int64_t>(std::ranges::size(values));
    requireSize("copyCast", count);
    copyCast(std::ranges::data(values), kDTypeOf<std::ranges::range_value_t<R>>, count);
  }
  void copyCast(const std::vector<bool>& values) { copyCast(std::vector<std::uint8_t>(values.begin(), values.end())); }

  /// Writes elements `[offset, offset + count)`, in row-major order, to host memory of any alignment. Waits.
  void copyCastTo(void* destination, DType dtype, std::int64_t count, std::int64_t offset = 0) const;

  /// All elements in row-major order, cast to `T`. Waits.
  template <Element T>
  [[nodiscard]] std::vector<T> toVector() const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(static_cast<std::size_t>(size()));
    fetch("toVector", values.data(), kDTypeOf<T>);
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// The only element, cast to `T`. Waits.
  template <Element T>
  [[nodiscard]] T item() const {
    requireSize("item", 1);
    T value{};
    fetch("item", &value, kDTypeOf<T>);
    return value;
  }

  /// A row-major copy. It never aliases, even if device and dtype are this tensor's own.
  [[nodiscard]] Tensor to(Device device, DType dtype, CastOptions options = {}) const;
  [[nodiscard]] Tensor to(Device device) const { return to(device, dtype()); }
  [[nodiscard]] Tensor to(DType dtype, CastOptions options = {}) const { return to(device(), dtype, options); }
  [[nodiscard]] Tensor clone() const { return to(device(), dtype()); }

  /// This tensor if it lies in `order` already, or else a copy that does.
  [[nodiscard]] Tensor contiguous(Order order = Order::RowMajor) const;

  void fill(Scalar value);

  /// Makes the storage read-only for good, in every view. A backend may then keep weights in the order that its kernels
  /// like, which costs as much memory again. Call it before other threads use the tensor.
  void freeze();

  /// Takes a new shape, and keeps the leading elements in row-major order; new ones are unspecified.
  /// A contiguous tensor keeps its storage when it shrinks, or when it is the only view and has the capacity.
  /// Otherwise it moves to new storage. Other views are never affected.
  void resize(const Shape& shape);

  /// Moves to new storage, if need be, so that `resize` up to `count` elements allocates nothing.
  void reserve(std::int64_t count);

  // Views: they share storage and move no data

  /// Item `index` of the first axis. Use `copyCast`, `fill` or `item` on the result to write or read it.
  [[nodiscard]] Tensor operator[](std::int64_t index) const { return select(0, index); }
  /// Indexes the leading axes: `x.at({1, 2}).item<float>()`.
  [[nodiscard]] Tensor at(const Dims& indices) const;
  /// Fixes one axis at `index`, and drops it.
  [[nodiscard]] Tensor select(int axis, std::int64_t index) const;
  [[nodiscard]] Tensor slice(int axis, const Slice& range) const;
  [[nodiscard]] Tensor permute(const Axes& axes) const;
  /// Swaps two axes.
  [[nodiscard]] Tensor transpose(int first = -2, int second = -1) const;
  [[nodiscard]] Tensor flip(int axis) const;
  /// Drops an axis of extent 1, or all such axes.
  [[nodiscard]] Tensor squeeze(int axis) const;
  [[nodiscard]] Tensor squeeze() const;
  [[nodiscard]] Tensor unsqueeze(int axis) const;
  /// Broadcasts to `shape`. A view that repeats elements cannot be written to.
  [[nodiscard]] Tensor expand(const Shape& shape) const;
  /// Windows of `length` along `axis`, `step` apart. That axis counts the windows, and a new last axis runs
  /// along each. Windows that overlap cannot be written to.
  [[nodiscard]] Tensor slidingWindows(int axis, std::int64_t length, std::int64_t step = 1) const;
  /// The same elements in a new shape, where one extent may be -1. Throws ShapeError if that needs a copy.
  [[nodiscard]] Tensor view(const Shape& shape) const;
  /// As `view`, but copies where it must.
  [[nodiscard]] Tensor reshape(const Shape& shape) const;
  /// Any layout over this tensor's storage. Throws IndexError if it reaches outside.
  [[nodiscard]] Tensor withLayout(const Layout& layout) const;

  /// Part of the backend interface, and stable only as far as that is.
  [[nodiscard]] TensorImpl& impl() const { return *require().impl_; }

 private:
  friend bool detail::isSoleView(const Tensor& tensor) noexcept;

  Tensor(const Tensor& base, const Layout& layout);

  static Tensor wrapMemory(std::byte* data, bool readOnly, const Shape& shape, DType dtype, Device device,
                           WrapOptions options);
  [[nodiscard]] bool canGrowTo(std::int64_t count) const;

  const Tensor& require() const {  // NOLINT(modernize-use-nodiscard): also called for the check alone.
    if (!defined()) throwUndefined();
    return *this;
  }
  [[noreturn]] static void throwUndefined();
  void requireSize(const char* op, std::int64_t count) const;
  void fetch(const char* op, void* destination, DType dtype) const;

  std::shared_ptr<TensorImpl> impl_;
  detail::DeviceState* device_ = nullptr;
  DType dtype_ = DType::Float32;
  Layout layout_;
};

inline bool detail::isSoleView(const Tensor& tensor) noexcept { return tensor.impl_.use_count() == 1; }

/// As NumPy prints it. Above 1000 elements only the edges are fetched and shown. Waits.
[[nodiscard]] TENON_API std::string toString(const Tensor& tensor);
TENON_API std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace tenon
