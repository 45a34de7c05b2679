#include "onnx/activations.hpp"

namespace tenon::onnx {
namespace {

/// Whether `c` is the same for every row of the product. In exact mode, a batch of one must not decide that.
bool isBias(const Tensor& c) { return c.rank() < 2 || (c.rank() == 2 && c.size(0) == 1 && !isExact()); }

Outputs product(Call& in) { return in.packed(1) != nullptr ? linear(in[0], *in.packed(1)) : matmul(in[0], in[1]); }

Kernel loadGemm(NodeInfo& node) {
  return [alpha = node.number("alpha", 1), beta = node.number("beta", 1), turnsA = node.flag("transA"),
          turnsB = node.flag("transB")](Call& in) {
    const Tensor a = turnsA && in[0].rank() > 1 ? in[0].transpose() : in[0];
    const Packed* const packed = in.packed(1);
    const Tensor b = packed != nullptr ? Tensor() : turnsB ? in[1].transpose() : in[1];
    const bool adds = in.has(2) && beta != 0;
    if (alpha == 1 && !adds) return asDType(packed != nullptr ? linear(a, *packed) : matmul(a, b), a.dtype());
    if (alpha == 1 && beta == 1 && (packed != nullptr || b.rank() == 2) && isBias(in[2])) {
      const Tensor bias = in[2].reshape({in[2].size()}).expand({packed != nullptr ? packed->shape()[0] : b.size(1)});
      return asDType(packed != nullptr ? linear(a, *packed, bias) : linear(a, b.transpose(), {bias}), a.dtype());
    }

    const auto scaled = [](const Tensor& x, double factor) {
      return factor == 1 ? x : (isFloat(x.dtype()) ? x : x.to(DType::Float64)) * factor;
    };
    const Tensor sums = scaled(packed != nullptr ? linear(widened(a), *packed) : matmul(widened(a), widened(b)), alpha);
    return asDType(adds ? sums + scaled(widened(in[2]), beta) : sums, a.dtype());
  };
}

/// Its second input is a matrix, which `transB` may turn.
Operator withWeight(Operator definition) {
  definition.weightForm = [](NodeInfo& node, const Shape& /*shape*/) {
    return node.flag("transB") ? WeightForm::Rows : WeightForm::Columns;
  };
  return definition;
}

Kernel loadFusedGemm(NodeInfo& node) {
  const auto listOfOne = [&](const char* name, const char* otherwise) {
    const std::optional<double> first = node.find<double>(name);
    const std::optional<double> second = node.find<double>(otherwise);
    return first || second ? Numbers{first.value_or(second.value_or(0))} : Numbers();
  };
  Activations named(listOfOne("activation_alpha", "leaky_relu_alpha"),
                    listOfOne("activation_beta", "activation_gamma"));
  return [multiply = loadGemm(node), activate = named.next(node.required<std::string>("activation"))](Call& in) {
    return activate(multiply(in)[0]);
  };
}

Kernel loadFusedMatMul(NodeInfo& node) {
  // An operand's first axis may be that of its rows, rather than of its batch.
  const auto operandOf = [&](const std::string& name) {
    return [turns = node.flag("trans" + name), turnsBatch = node.flag("transBatch" + name)](Tensor x) {
      if (turnsBatch && x.rank() > 2) x = movedAxis(x, 0, x.rank() - 2);
      return turns && x.rank() > 1 ? x.transpose() : x;
    };
  };
  return [first = operandOf("A"), second = operandOf("B"), alpha = node.number("alpha", 1)](Call& in) {
    const Tensor a = first(alpha == 1 ? in[0] : widened(in[0]));
    const Tensor y = in.packed(1) != nullptr ? linear(a, *in.packed(1)) : matmul(a, second(in[1]));
    return asDType(alpha == 1 ? y : y * alpha, in[0].dtype());
  };
}

/// One product with several weights side by side, and a result for each.
Kernel loadSiblingProducts(NodeInfo& node) {
  return [widths = node.integers("widths")](Call& in) {
    const Tensor all = in.packed(1) != nullptr ? linear(in[0], *in.packed(1), in.optional(2))
                                               : linear(in[0], in[1].transpose(), {in.optional(2)});
    return splitSizes(all, widths, -1);
  };
}

/// Its weight is [outputs, inputs], as `transB` says.
Outputs linearLayer(Call& in) {
  return in.packed(1) != nullptr ? linear(in[0], *in.packed(1), in.optional(2))
                                 : linear(in[0], in[1], {in.optional(2)});
}

Kernel loadEinsum(NodeInfo& node) {
  return [equation = node.required<std::string>("equation")](Call& in) {
    std::vector<Tensor> operands(in.count());
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = in[i];
    return einsum(equation, operands);
  };
}

/// A few tokens gather their matrices. Many are multiplied by each matrix in turn, which takes no more memory than the
/// result.
Kernel loadGroupedMatMul(NodeInfo& node) {
  return [turns = node.flag("transB")](Call& in) {
    requireRank("the input", in[0], 2, 2);
    requireRank("the weights", in[1], 3, 3);
    requireShape("the group indices", in[2], {in[0].size(0), -1});
    const Tensor x = widened(in[0]);
    const Tensor weights = turns ? in[1].transpose() : in[1];
    const Tensor groups = take(iota(weights.size(0), in.device()), withoutWrapping(in[2]), 0);  // That checks them.
    Tensor y;
    if (groups.size() <= weights.size(0)) {
      y = matmul(x.unsqueeze(1).unsqueeze(1), take(weights, groups, 0)).squeeze(2);
    } else {
      y = zeros({x.size(0), groups.size(1), weights.size(2)}, like(x));
      for (std::int64_t group = 0; group < weights.size(0); ++group)
        where(groups.unsqueeze(2) == group, matmul(x, weights[group]).unsqueeze(1), y, y);
    }
    return asDType(in.has(3) ? y + take(in[3], groups, 0) : y, in[0].dtype());
  };
}

/// By Gaussian elimination with partial pivoting.
Outputs determinant(Call& in) {
  const Tensor& x = in[0];
  if (x.rank() < 2 || x.size(-1) != x.size(-2)) fail<ShapeError>("the input is {}, not square matrices", x.shape());
  const Shape batch(x.shape().begin(), x.shape().end() - 2);
  Tensor rest = widened(x).reshape({batch.product(), x.size(-1), x.size(-1)});
  Tensor result = ones({rest.size(0), 1, 1}, like(rest));
  while (rest.size() > 0) {
    const Tensor largest = argmax(abs(rest.slice(2, {.stop = 1})), {1, true});
    const Tensor top = takeAlongAxis(rest, largest, 1);
    const Tensor pivot = top.slice(2, {.stop = 1});
    const Tensor rows = iota(rest.size(1), in.device()).slice(0, {.start = 1}).unsqueeze(1);
    const Tensor below = where(rows == largest, rest.slice(1, {.stop = 1}), rest.slice(1, {.start = 1}));
    result = result * where(largest == 0, pivot, -pivot);
    rest = below.slice(2, {.start = 1}) -
           where(pivot == 0, 0, below.slice(2, {.stop = 1}) / pivot) * top.slice(2, {.start = 1});
  }
  return asDType(result.view(batch), x.dtype());
}

}  // namespace

Operators matmulOperators() {
  return {
      {"Det", {11, 1, 1, plain(determinant)}},
      {"Einsum", {.since = 12, .minInputs = 1, .maxInputs = Operator::kAny, .load = loadEinsum, .grows = true}},
      {"Gemm", withWeight({7, 2, 3, loadGemm})},
      {"GroupedMatMul", {29, 3, 4, loadGroupedMatMul}},
      {"MatMul", withWeight({1, 2, 2, plain(product)})},
      {"com.microsoft.FusedGemm", withWeight({1, 2, 3, loadFusedGemm})},
      {"com.microsoft.FusedMatMul", withWeight({1, 2, 2, loadFusedMatMul})},
      {"tenon.Linear", withWeight({1, 2, 3, plain(linearLayer)})},
      {"tenon.SiblingProducts", withWeight({1, 2, 3, loadSiblingProducts})},
  };
}

}  // namespace tenon::onnx
