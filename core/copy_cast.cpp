#include <tenon/tensor.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/host_reader.hpp"
#include "core/recorder.hpp"
#include "core/transfer.hpp"

namespace tenon {
namespace {

using backend::Loop;
using detail::End;

constexpr std::string_view kOp = "copyCast";

void requireFit(const Tensor& source, DType dtype) {
  if (source.dtype() == dtype) return;
  detail::refuseWhileRecording(kOp, "a checked cast reads values on the host");
  detail::HostReader reader(source);
  for (std::int64_t i = 0, size = source.size(); i < size; ++i) {
    const Scalar value = reader.next();
    if (value.fits(dtype)) continue;
    fail<ValueError>(kOp, "the value {} at index {} does not fit {}", value, detail::indexAt(source.shape(), i), dtype);
  }
}

/// Returns the bytes of host memory that the range takes.
std::int64_t checkedRange(const Tensor& tensor, const void* data, DType dtype, std::int64_t count,
                          std::int64_t offset) {
  requireValid(kOp, dtype);
  if (count < 0 || offset < 0 || count > tensor.size() - offset) {
    fail<IndexError>(kOp, "a count of {} from offset {} is out of bounds for {} elements", count, offset,
                     tensor.size());
  }
  if (count > 0 && data == nullptr) fail<ValueError>(kOp, "the pointer is null");
  return checkedSize(kOp, {count}, dtype) * itemSize(dtype);
}

/// Covers a row-major range of `tensor` with boxes, at most two an axis, and calls `f(part, host, loop)` on each.
/// The loop's first operand is the tensor.
template <class F>
void forEachBox(const Tensor& tensor, const End& host, std::int64_t count, std::int64_t offset, const F& f) {
  const auto whole = Loop<2>{tensor.shape(), {tensor.strides(), Layout::dense(tensor.shape()).strides}}.merge();
  const Strides& inner = whole.strides[1];
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t start = offset + done;
    int axis = 0;
    while (start % inner[axis] != 0 || inner[axis] > count - done) ++axis;
    Loop<2> box = whole;
    box.shape[axis] =
        std::min((count - done) / inner[axis], whole.shape[axis] - start / inner[axis] % whole.shape[axis]);
    std::fill_n(box.shape.begin(), axis, 1);
    f(End(tensor).movedBy(whole.offsetsAt(start)[0]), host.movedBy(done), box);
    done += box.size();
  }
}

}  // namespace

void Tensor::copyCast(const Tensor& source, CastOptions options) {
  requireWritable(kOp, *this);
  requireBroadcast(kOp, source.require().shape(), shape());
  if (options.checked) requireFit(source, dtype());
  if (size() == 0 || isSameView(*this, source)) return;
  if (mayOverlap(*this, source)) return copyCast(source.clone());
  transfer(End(*this), End(source), {shape(), {strides(), backend::broadcastStrides(source.layout(), rank())}});
}

void Tensor::copyCast(const void* source, DType dtype, std::int64_t count, std::int64_t offset) {
  requireWritable(kOp, *this);
  const std::int64_t bytes = checkedRange(*this, source, dtype, count, offset);
  if (count > 0 && mayOverlap(*this, source, bytes)) {
    const auto* const first = static_cast<const std::byte*>(source);
    return copyCast(std::vector(first, first + bytes).data(), dtype, count, offset);
  }
  forEachBox(*this, End(source, dtype), count, offset, detail::transfer);
}

void Tensor::copyCastTo(void* destination, DType dtype, std::int64_t count, std::int64_t offset) const {
  detail::refuseWhileRecording("copyCastTo");
  const std::int64_t bytes = checkedRange(require(), destination, dtype, count, offset);
  if (count > 0 && mayOverlap(*this, destination, bytes)) return clone().copyCastTo(destination, dtype, count, offset);
  forEachBox(*this, End(destination, dtype), count, offset, [](const End& part, const End& host, const Loop<2>& box) {
    transfer(host, part, {box.shape, {box.strides[1], box.strides[0]}});
  });
}

void Tensor::fetch(const char* op, void* destination, DType dtype) const {
  detail::refuseWhileRecording(op);
  copyCastTo(destination, dtype, size());
}

void Tensor::fill(Scalar value) {
  requireWritable("fill", *this);
  if (size() == 0) return;
  visit(dtype(), [&]<class T>(T) {
    const T element = value.to<T>();
    transfer(End(*this), End(&element, dtype()), {shape(), {strides(), Strides::filled(rank(), 0)}});
  });
}

}  // namespace tenon
