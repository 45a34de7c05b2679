#include "binding.hpp"
#include "elementwise.hpp"

namespace tenon::python {
namespace {

using MaybeAxes = std::optional<Ints>;

AxisChoice choice(const MaybeAxes& axes) { return axes ? axes->dims() : AxisChoice(); }

/// With no axis, the standard takes a vector alone.
int soleAxis(const char* op, const Tensor& x, std::optional<int> axis) {
  if (!axis && x.rank() != 1) throw ValueError(op + (": give an axis for the shape " + toString(x.shape())));
  return axis.value_or(0);
}

void bindRegularOps(nb::module_& m) {
#include "ops.inc"
}

void bindReductions(nb::module_& m) {
  for (const auto& [name, op] : {std::pair{"sum", &sum}, {"prod", &prod}}) {
    m.def(
        name,
        [f = op](const Tensor& x, const MaybeAxes& axes, const MaybeDType& dtype, bool keepDims) {
          const ReduceOptions options{choice(axes), keepDims};
          return dtype ? f(x.to(*dtype), options).to(*dtype) : f(x, options);
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(), "keepdims"_a = false, kReleasesGil);
  }
  m.def(
      "cumulative_sum",
      [](const Tensor& x, std::optional<int> axis) { return cumulativeSum(x, soleAxis("cumulative_sum", x, axis)); },
      "x"_a, "axis"_a = nb::none(), kReleasesGil);
}

void bindSorting(nb::module_& m) {
  for (const auto& [name, op] : {std::pair{"sort", &sort}, {"argsort", &argsort}}) {
    m.def(
        name,
        [f = op](const Tensor& x, int axis, bool descending, bool /*stable*/) { return f(x, {axis, descending}); },
        "x"_a, "axis"_a = -1, nb::kw_only(), "descending"_a = false, "stable"_a = true, kReleasesGil);
  }
  m.def(
      "topk",
      [](const Tensor& x, std::int64_t k, int axis, bool largest) {
        const auto [values, indices] = topk(x, k, {axis, largest});
        return std::pair(values, indices);
      },
      "x"_a, "k"_a, "axis"_a = -1, nb::kw_only(), "largest"_a = true, kReleasesGil, "The values, and their indices.");
  m.def(
      "take",
      [](const Tensor& x, const Tensor& indices, std::optional<int> axis) {
        return take(x, indices, soleAxis("take", x, axis));
      },
      "x"_a, "indices"_a, "axis"_a = nb::none(), kReleasesGil);
}

nb::typed<nb::tuple, Tensor, nb::ellipsis> indicesOfNonzero(const Tensor& x) {
  if (x.rank() == 0) throw ValueError("nonzero: a tensor with no axes has no indices");
  const Tensor indices = [&] {
    const ReleasedGil released;
    return nonzero(x);
  }();
  nb::list rows;
  for (int axis = 0; axis < x.rank(); ++axis) rows.append(indices[axis]);
  return nb::tuple(rows);
}

void bindSearches(nb::module_& m) {
  m.def("nonzero", indicesOfNonzero, "x"_a, "The indices of the elements that are not zero: a tensor for each axis.");
  m.def(
      "unique",
      [](const Tensor& x, std::optional<int> axis) {
        const auto [values, indices, inverse, counts] = unique(x, axis);
        return std::tuple(values, indices, inverse, counts);
      },
      "x"_a, "axis"_a = nb::none(), kReleasesGil,
      "The distinct elements or slices in order, where each first occurs, the inverse indices, and the counts.");
  m.def(
      "nms",
      [](const Tensor& boxes, const Tensor& scores, double iouThreshold, std::optional<double> scoreThreshold,
         std::optional<std::int64_t> maxCount) { return nms(boxes, scores, iouThreshold, {scoreThreshold, maxCount}); },
      "boxes"_a, "scores"_a, "iou_threshold"_a, nb::kw_only(), "score_threshold"_a = nb::none(),
      "max_count"_a = nb::none(), kReleasesGil,
      "Non-maximum suppression in each list of boxes. It gives positions in the flattened `scores`, best first.");
}

Tensor contracted(const std::string& equation, const nb::args& given) {
  std::vector<Tensor> operands(given.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!nb::try_cast(given[i], operands[i])) throw nb::type_error("einsum: an operand is not a tensor");
  }
  const ReleasedGil released;
  return einsum(equation, operands);
}

Tensor padded(const Tensor& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& pairs, const std::string& mode,
              std::optional<Scalar> value) {
  std::vector<PadWidth> widths(pairs.size());
  std::ranges::transform(pairs, widths.begin(), [](const auto& pair) { return PadWidth{pair.first, pair.second}; });
  return pad(x, widths, {choose<PadMode>(mode, {"constant", "reflect", "edge"}), value.value_or(0)});
}

void bindArrangements(nb::module_& m) {
  m.def(
      "concat",
      [](std::vector<Tensor> parts, std::optional<int> axis) {
        for (Tensor& part : parts) part = axis ? part : part.reshape({part.size()});
        return concat(parts, axis.value_or(0));
      },
      "arrays"_a, "axis"_a.none() = 0, kReleasesGil);
  m.def("split", split, "x"_a, "count"_a, "axis"_a = 0, "Views of `count` equal parts.");
  m.def("pad", padded, "x"_a, "widths"_a, nb::kw_only(), "mode"_a = "constant", "value"_a = nb::none(), kReleasesGil,
        "Pads the last axes, with a pair of (before, after) for each.");
}

}  // namespace

void bindOps(nb::module_& m) {
  bindRegularOps(m);
  bindReductions(m);
  bindSorting(m);
  bindSearches(m);
  m.def("einsum", contracted, "equation"_a, "operands"_a,
        nb::sig("def einsum(equation: str, *operands: Tensor) -> Tensor"), "Sums of products in NumPy's notation.");
  bindArrangements(m);
}

}  // namespace tenon::python
