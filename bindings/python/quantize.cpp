#include "binding.hpp"

namespace tenon::python {
namespace {

DType floatsOf(const MaybeDType& dtype) { return dtypeIn(dtype).value_or(DType::Float32); }

void bindQuantizedMatrix(nb::module_& m) {
  nb::class_<QuantizedMatrix>(m, "QuantizedMatrix",
                              "A weight of [outputs, inputs] as packed codes, for `linear` and `embedding`.")
      .def(
          "__init__",
          [](QuantizedMatrix* self, const Tensor& weight, int bits, std::int64_t groupSize, bool symmetric) {
            new (self) QuantizedMatrix(weight, {bits, groupSize, symmetric});
          },
          "weight"_a, nb::kw_only(), "bits"_a = 4, "group_size"_a = 32, "symmetric"_a = true, kReleasesGil)
      .def_static("from_codes", QuantizedMatrix::fromCodes, "codes"_a, "scales"_a, nb::kw_only(), "bits"_a,
                  "group_size"_a, "zero_points"_a = nb::none(), kReleasesGil,
                  "The values `(codes - zero_points) * scales`, from one code in each element.")
      .def_prop_ro("shape", [](const QuantizedMatrix& self) { return std::pair(self.shape()[0], self.shape()[1]); })
      .def_prop_ro("device", [](const QuantizedMatrix& self) { return toString(self.device()); })
      .def_prop_ro("bits", &QuantizedMatrix::bits)
      .def_prop_ro("group_size", &QuantizedMatrix::groupSize)
      .def_prop_ro("nbytes", &QuantizedMatrix::bytes)
      .def(
          "to", [](const QuantizedMatrix& self, const std::string& device) { return self.to(Device(device)); },
          "device"_a, kReleasesGil)
      .def("with_int8_activations", &QuantizedMatrix::withInt8Activations,
           "The same weight, whose products first round each 32 inputs to int8.")
      .def(
          "dequantize",
          [](const QuantizedMatrix& self, const MaybeDType& dtype) { return self.dequantize(floatsOf(dtype)); },
          nb::kw_only(), "dtype"_a = nb::none(), kReleasesGil);
  m.def(
      "embedding",
      [](const Tensor& indices, const QuantizedMatrix& table, const MaybeDType& dtype) {
        return embedding(indices, table, floatsOf(dtype));
      },
      "indices"_a, "table"_a, nb::kw_only(), "dtype"_a = nb::none(), kReleasesGil, "The rows that `indices` name.");
}

}  // namespace

void bindQuantize(nb::module_& m) {
  const auto bindCast = [&](const char* name, nb::arg first, auto* function, const char* doc) {
    m.def(
        name,
        [function](const Tensor& x, const Tensor& scale, const MaybeTensor& zeroPoint, int axis, std::int64_t blockSize,
                   const MaybeDType& dtype) {
          return function(x, scale, {zeroPoint, axis, blockSize, dtypeIn(dtype)});
        },
        first, "scale"_a, "zero_point"_a = nb::none(), nb::kw_only(), "axis"_a = 0, "block_size"_a = 0,
        "dtype"_a = nb::none(), kReleasesGil, doc);
  };
  bindCast("quantize", "x"_a, quantize, "`round(x / scale) + zero_point`, saturated, by tensor, axis or block.");
  bindCast("dequantize", "codes"_a, dequantize, "`(codes - zero_point) * scale`.");
  m.def(
      "integer_matmul",
      [](const Tensor& a, const Tensor& b, const MaybeTensor& aZeroPoint, const MaybeTensor& bZeroPoint) {
        return integerMatmul(a, b, {aZeroPoint, bZeroPoint});
      },
      "a"_a, "b"_a, nb::kw_only(), "a_zero_point"_a = nb::none(), "b_zero_point"_a = nb::none(), kReleasesGil,
      "`matmul` of int8 or uint8 operands, less their zero points, summed exactly in int32.");
  m.def(
      "scaled_matmul",
      [](const Tensor& a, const Tensor& b, const Tensor& aScale, const Tensor& bScale, const MaybeDType& dtype) {
        return scaledMatmul(a, b, aScale, bScale, floatsOf(dtype));
      },
      "a"_a, "b"_a, "a_scale"_a, "b_scale"_a, nb::kw_only(), "dtype"_a = nb::none(), kReleasesGil,
      "`(a * a_scale) @ (b * b_scale)`, for float8 matrices.");
  bindQuantizedMatrix(m);
}

}  // namespace tenon::python
