#include "binding.hpp"

namespace tenon::python {
namespace {

/// Binds a function whose last two parameters are the keywords `dtype` and `device`.
template <class Scope, class F, class... Arguments>
void defineMaker(Scope& scope, const char* name, F f, const Arguments&... arguments) {
  scope.def(name, f, arguments..., nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(), kReleasesGil);
}

TensorOptions like(const Tensor& x, const MaybeDType& dtype, const DeviceName& device) {
  return {dtypeIn(dtype).value_or(x.dtype()), device ? Device(*device) : x.device()};
}

using D = const MaybeDType&;
using N = const DeviceName&;

void bindGenerator(nb::module_& m) {
  nb::class_<Generator> generator(m, "Generator", "A seeded sequence of random values.");
  generator.def(nb::init<std::uint64_t, std::uint64_t>(), "seed"_a, "position"_a = 0)
      .def_prop_ro("seed", &Generator::seed)
      .def_prop_ro("position", &Generator::position);
  defineMaker(
      generator, "uniform",
      [](Generator& self, const Ints& shape, double low, double high, D dtype, N device) {
        return self.uniform(shape.dims(), low, high, optionsOf(dtype, device));
      },
      "shape"_a, "low"_a = 0.0, "high"_a = 1.0);
  defineMaker(
      generator, "normal",
      [](Generator& self, const Ints& shape, double mean, double deviation, D dtype, N device) {
        return self.normal(shape.dims(), mean, deviation, optionsOf(dtype, device));
      },
      "shape"_a, "mean"_a = 0.0, "deviation"_a = 1.0);
  defineMaker(
      generator, "integers",
      [](Generator& self, const Ints& shape, std::int64_t low, std::int64_t high, D dtype, N device) {
        return self.integers(shape.dims(), low, high, optionsOf(dtype, device));
      },
      "shape"_a, "low"_a, "high"_a);
}

}  // namespace

void bindCreation(nb::module_& m) {
  for (const auto& [name, make] : {std::pair{"empty", &empty}, {"zeros", &zeros}, {"ones", &ones}}) {
    defineMaker(
        m, name, [f = make](const Ints& shape, D dtype, N device) { return f(shape.dims(), optionsOf(dtype, device)); },
        "shape"_a);
    defineMaker(
        m, (name + std::string("_like")).c_str(),
        [f = make](const Tensor& x, D dtype, N device) { return f(x.shape(), like(x, dtype, device)); }, "x"_a);
  }
  defineMaker(
      m, "full",
      [](const Ints& shape, Scalar value, D dtype, N device) {
        return full(shape.dims(), value, optionsOf(dtype, device));
      },
      "shape"_a, "fill_value"_a);
  defineMaker(
      m, "full_like",
      [](const Tensor& x, Scalar value, D dtype, N device) { return full(x.shape(), value, like(x, dtype, device)); },
      "x"_a, "fill_value"_a);
  defineMaker(
      m, "arange",
      [](Scalar start, std::optional<Scalar> stop, std::optional<Scalar> step, D dtype, N device) {
        return arange(stop ? start : 0, stop.value_or(start), step.value_or(1), optionsOf(dtype, device));
      },
      "start"_a, "stop"_a = nb::none(), "step"_a = nb::none());
  defineMaker(
      m, "linspace",
      [](double start, double stop, std::int64_t count, D dtype, N device) {
        return linspace(start, stop, count, optionsOf(dtype, device));
      },
      "start"_a, "stop"_a, "num"_a);
  defineMaker(
      m, "eye",
      [](std::int64_t rows, std::optional<std::int64_t> columns, D dtype, N device) {
        return eye(rows, columns.value_or(rows), optionsOf(dtype, device));
      },
      "n_rows"_a, "n_cols"_a = nb::none());
  bindGenerator(m);
}

}  // namespace tenon::python
