#include "elementwise.hpp"

namespace tenon::python {
namespace {

using Unary = Tensor (*)(const Tensor&, Out);
using Binary = Tensor (*)(const Operand&, const Operand&, Out);

void bindFunctions(nb::module_& m) {
  m.def(
      "clip",
      [](const Tensor& x, std::optional<Operand> low, std::optional<Operand> high, Tensor* out) {
        if (low && high) return run(clip, out, x, *low, *high);
        return high ? run(minimum, out, x, *high) : run(maximum, out, x, low.value_or(x));
      },
      "x"_a, "min"_a = nb::none(), "max"_a = nb::none(), nb::kw_only(), "out"_a.none() = nb::none());
  m.def("axpby", axpby, "alpha"_a, "x"_a, "beta"_a, "y"_a, kReleasesGil, "In place: y = alpha * x + beta * y.");
}

void bindOperators(Class& tensor) {
  const auto forward = [&](const std::string& name, Binary f) {
    tensor.def(("__" + name + "__").c_str(), [f](const Tensor& a, const Operand& b) { return run(f, nullptr, a, b); },
               nb::is_operator());
  };
  const std::initializer_list<std::pair<std::string, Binary>> comparisons{
      {"eq", equal}, {"ne", notEqual}, {"lt", less}, {"le", lessEqual}, {"gt", greater}, {"ge", greaterEqual}};
  for (const auto& [name, op] : comparisons) forward(name, op);
  tensor.attr("__hash__") = nb::none();

  const std::initializer_list<std::pair<std::string, Binary>> arithmetic{{"add", add},
                                                                         {"sub", subtract},
                                                                         {"mul", multiply},
                                                                         {"truediv", divide},
                                                                         {"floordiv", floorDivide},
                                                                         {"mod", remainder},
                                                                         {"pow", pow},
                                                                         {"and", bitwiseAnd},
                                                                         {"or", bitwiseOr},
                                                                         {"xor", bitwiseXor},
                                                                         {"lshift", bitwiseLeftShift},
                                                                         {"rshift", bitwiseRightShift}};
  for (const auto& [name, op] : arithmetic) {
    forward(name, op);
    tensor.def(("__r" + name + "__").c_str(),
               [f = op](const Tensor& b, const Operand& a) { return run(f, nullptr, a, b); }, nb::is_operator());
    // No fallback here: Python would make a new array, and leave this one as it was.
    tensor.def(("__i" + name + "__").c_str(),
               [f = op](Tensor& a, const Operand& b) -> Tensor& { return run(f, &a, a, b), a; }, nb::rv_policy::none);
  }
  for (const auto& [name, op] :
       {std::pair<const char*, Unary>{"__neg__", negative}, {"__abs__", abs}, {"__invert__", bitwiseInvert}}) {
    tensor.def(name, [f = op](const Tensor& x) { return run(f, nullptr, x); });
  }
  tensor.def("__pos__", &Tensor::clone, kReleasesGil);
  tensor.def(
      "__matmul__", [](const Tensor& a, const Tensor& b) { return matmul(a, b); }, nb::is_operator(), kReleasesGil);
  // Above NumPy's scalars and below its arrays. So with a scalar the result is a tensor, and with an array an array.
  tensor.attr("__array_priority__") = -1;
}

}  // namespace

void bindElementwise(Class& tensor, nb::module_& m) {
  bindFunctions(m);
  bindOperators(tensor);
}

}  // namespace tenon::python
