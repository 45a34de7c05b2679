// A tensor's properties, conversions and views.

#include "binding.hpp"

namespace tenon::python {
namespace {

template <class T>
T fetch(const Tensor& x) {
  const ReleasedGil released;
  return x.item<T>();
}

nb::object item(const Tensor& x) {
  if (isFloat(x.dtype())) return nb::cast(fetch<double>(x));
  if (x.dtype() == DType::Bool) return nb::cast(fetch<bool>(x));
  return x.dtype() == DType::UInt64 ? nb::cast(fetch<std::uint64_t>(x)) : nb::cast(fetch<std::int64_t>(x));
}

Tensor to(const Tensor& x, const DeviceName& name, const MaybeDType& wanted, bool copy) {
  const Device device = name ? Device(*name) : x.device();
  const DType dtype = dtypeIn(wanted).value_or(x.dtype());
  return copy || device != x.device() || dtype != x.dtype() ? x.to(device, dtype) : x;
}

/// `x.to("float16")` is as common as `x.to("cuda")`.
Tensor toEither(const Tensor& x, const DeviceName& name, const MaybeDType& wanted, bool copy) {
  const bool isDType = std::ranges::any_of(kAllDTypes, [&](DType dtype) { return name == toString(dtype); });
  return name && isDType && !wanted ? to(x, {}, DTypeName{*name}, copy) : to(x, name, wanted, copy);
}

Tensor astype(const Tensor& x, const DTypeName& dtype, bool copy, const DeviceName& device) {
  return to(x, device, dtype, copy);
}

Tensor reversedAxes(const Tensor& x) {
  Axes axes;
  for (int axis = x.rank() - 1; axis >= 0; --axis) axes.append(axis);
  return x.permute(axes);
}

Tensor matrixTranspose(const Tensor& x) { return x.transpose(); }

/// Applies `view` along each of `axes`, or of all, from the last to the first.
template <class View>
Tensor alongEach(Tensor x, const std::optional<Ints>& axes, const View& view) {
  const int rank = x.rank();
  std::vector<bool> chosen(rank, !axes);
  for (const std::int64_t axis : axes.value_or(Ints()).values) {
    if (axis < -rank || axis >= rank || chosen[(axis + rank) % rank]) {
      throw ShapeError("axis " + std::to_string(axis) + " is repeated or out of range for " + toString(x.shape()));
    }
    chosen[(axis + rank) % rank] = true;
  }
  for (int axis = rank - 1; axis >= 0; --axis) x = chosen[axis] ? view(x, axis) : x;
  return x;
}

nb::object toNumpy(const Tensor& x, nb::handle dtype, nb::handle copy) {
  return callFrom("tenon._arrays", "to_numpy", x, dtype, copy);
}

std::int64_t length(const Tensor& x) {
  if (x.rank() == 0) throw DTypeError("a tensor of rank 0 has no length");
  return x.size(0);
}

void bindViews(nb::module_& m) {
  m.def(
      "reshape", [](const Tensor& x, const Ints& shape) { return x.reshape(shape.dims()); }, "x"_a, "shape"_a,
      kReleasesGil);
  m.def("broadcast_to", [](const Tensor& x, const Ints& shape) { return x.expand(shape.dims()); }, "x"_a, "shape"_a);
  m.def("permute_dims", [](const Tensor& x, const Ints& axes) { return x.permute(axes.dims()); }, "x"_a, "axes"_a);
  m.def("matrix_transpose", matrixTranspose, "x"_a);
  m.def("expand_dims", [](const Tensor& x, int axis) { return x.unsqueeze(axis); }, "x"_a, "axis"_a = 0);
  m.def(
      "squeeze",
      [](const Tensor& x, const std::optional<Ints>& axes) {
        return axes ? alongEach(x, axes, [](const Tensor& y, int axis) { return y.squeeze(axis); }) : x.squeeze();
      },
      "x"_a, "axis"_a = nb::none());
  m.def(
      "flip",
      [](const Tensor& x, const std::optional<Ints>& axes) { return alongEach(x, axes, std::mem_fn(&Tensor::flip)); },
      "x"_a, "axis"_a = nb::none());
}

}  // namespace

void bindTensor(Class& tensor, nb::module_& m) {
  using Tuple = nb::typed<nb::tuple, int, nb::ellipsis>;
  tensor.def_prop_ro("shape", [](const Tensor& x) { return Tuple(toTuple(x.shape())); })
      .def_prop_ro(
          "strides", [](const Tensor& x) { return Tuple(toTuple(x.strides())); }, "In elements.")
      .def_prop_ro("ndim", &Tensor::rank)
      .def_prop_ro("size", [](const Tensor& x) { return x.size(); })
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("device", [](const Tensor& x) { return toString(x.device()); })
      .def_prop_ro("T", reversedAxes)
      .def_prop_ro("mT", matrixTranspose)
      .def("shares_storage", &Tensor::sharesStorage, "other"_a)
      .def("freeze", &Tensor::freeze, kReleasesGil,
           "Makes the storage read-only for good, so that a backend may keep it in the order that its kernels like.")
      .def("to", toEither, "device"_a = nb::none(), "dtype"_a = nb::none(), nb::kw_only(), "copy"_a = false,
           kReleasesGil,
           "Moves and casts in one pass; a dtype may also come alone. With nothing to change, it shares the storage "
           "unless `copy` is set.")
      .def(
          "to_device", [](const Tensor& x, const std::string& device) { return to(x, device, {}, false); }, "device"_a,
          kReleasesGil)
      .def("astype", astype, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(), kReleasesGil)
      .def(
          "reshape", [](const Tensor& x, const Ints& shape) { return x.reshape(shape.dims()); }, "shape"_a,
          kReleasesGil)
      .def("item", [](const Tensor& x) { return nb::borrow<nb::any>(item(x)); })
      .def("tolist",
           [](const Tensor& x) {
             return nb::borrow<nb::any>(
                 toNumpy(x, isFloat(x.dtype()) ? nb::object(nb::str("float64")) : nb::none(), nb::none())
                     .attr("tolist")());
           })
      .def(
          "__array__",
          [](const Tensor& x, nb::handle dtype, nb::handle copy) {
            return nb::borrow<nb::any>(toNumpy(x, dtype, copy));
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__reduce_ex__",
           [](const Tensor& x, int protocol) {
             return nb::borrow<nb::any>(callFrom("tenon._pickling", "reduce_tensor", x, protocol));
           })
      .def("__bool__", fetch<bool>)
      .def("__float__", fetch<double>)
      .def("__int__", [](const Tensor& x) { return nb::steal<nb::int_>(PyNumber_Long(item(x).ptr())); })
      .def("__len__", length)
      .def("__iter__",
           [](nb::handle_t<Tensor> x) {
             const nb::dict builtins = nb::builtins();
             return nb::typed<nb::iterator, Tensor>(
                 nb::iter(builtins["map"](x.attr("__getitem__"), builtins["range"](nb::len(x)))));
           })
      .def("__repr__", [](const Tensor& x) { return toString(x); }, kReleasesGil);
  m.def("astype", astype, "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(), kReleasesGil);
  bindViews(m);
}

}  // namespace tenon::python
