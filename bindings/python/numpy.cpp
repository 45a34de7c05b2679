// NumPy's arrays cross by the buffer protocol, since its DLPack cannot say that one is read-only before version 2.1.

#include <memory>

#include "binding.hpp"

namespace tenon::python {
namespace {

/// `array` is aligned, and has items of the size of `dtype`'s.
Tensor fromBuffer(nb::handle array, const DTypeName& name) {
  const DType dtype = name;
  const std::shared_ptr<Py_buffer> view(new Py_buffer{}, [](Py_buffer* done) {
    const std::unique_ptr<Py_buffer> owner(done);
    if (Py_IsInitialized() == 0) return;
    const AcquiredGil acquired;
    callingPython([&] { PyBuffer_Release(done); });
  });
  if (PyObject_GetBuffer(array.ptr(), view.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
  if (view->ndim > kMaxRank) {
    throw ShapeError("asarray: it has " + std::to_string(view->ndim) + " axes, and the limit is " +
                     std::to_string(kMaxRank));
  }
  const Shape shape(view->shape, view->shape + view->ndim);
  Strides strides(view->strides, view->strides + view->ndim);
  for (std::int64_t& stride : strides) stride /= view->itemsize;
  const WrapOptions options{strides, [view] {}};
  return view->readonly != 0 ? Tensor::wrap(static_cast<const void*>(view->buf), shape, dtype, "cpu", options)
                             : Tensor::wrap(view->buf, shape, dtype, "cpu", options);
}

}  // namespace

void bindNumpy(nb::module_& m) { m.def("_from_buffer", fromBuffer, "array"_a, "dtype"_a); }

}  // namespace tenon::python
