// Runs every op once in each of its dtypes, and learns from the trace how the backend does it.

#include <set>

#include <tenon/format.hpp>
#include <tenon/registry/module.hpp>

#include "conformance/op_list.hpp"
#include "support/trace.hpp"
#include "support/verdicts.hpp"

namespace tenon::test {
namespace {

/// Each is named after its kernel slot. Both operands are [4, 4, 4].
std::vector<Op> allOps() {
  using enum Domain;
  using T = const Tensor&;
  static const auto indices = [](T x) { return tensor({{{3, 0, 0, -2}}}, {Int64, x.device()}); };
  static const auto alike = [](T x) { return TensorOptions{x.dtype(), x.device()}; };
  std::vector<Op> ops{
      {"copyCast", All, [](T a, T, Out) { return a.transpose().to(BFloat16).to(Float64); }},
      {"axpby", Numbers,
       [](T a, T b, Out) {
         const Tensor y = b.clone();
         return axpby(2, a, 3, y), y;
       }},
      {"argmin", All, [](T a, T, Out) { return argmin(a, {1}); }},
      {"argmax", All, [](T a, T, Out) { return argmax(a, {1}); }},
      {"cumsum", All, [](T a, T, Out) { return cumulativeSum(a, 1); }},
      {"argsort", All, [](T a, T, Out) { return argsort(a); }},
      {"nonzero", Truth, [](T a, T, Out) { return nonzero(a); }},
      {"nms", Floats, [](T a, T b, Out) { return nms(a, b[0], 0.25); }},
      {"gather", All, [](T a, T, Out) { return takeAlongAxis(a, indices(a), 2); }},
      {"scatter", All, [](T a, T b, Out) { return scatter(a, indices(a), b, 2); }},
      {"scatterAdd", Numbers, [](T a, T b, Out) { return scatterAdd(a, indices(a), b, 2); }},
      {"matmul", Numbers, [](T a, T b, Out) { return matmul(a, b); }},
      {"linear", Numbers, [](T a, T b, Out) { return linear(a, b[0], {b[1][0]}); }},
      {"softmax", Floats, [](T a, T, Out) { return softmax(a); }},
      {"logSoftmax", Floats, [](T a, T, Out) { return logSoftmax(a); }},
      {"layerNorm", Floats, [](T a, T, Out) { return layerNorm(a); }},
      {"rmsNorm", Floats, [](T a, T, Out) { return rmsNorm(a); }},
      {"uniform", Floats, [](T a, T, Out) { return Generator(1).uniform(a.shape(), 0, 1, alike(a)); }},
      {"normal", Floats, [](T a, T, Out) { return Generator(1).normal(a.shape(), 0, 1, alike(a)); }},
      {"integers", Bits, [](T a, T, Out) { return Generator(1).integers(a.shape(), 0, 2, alike(a)); }},
      {"conv", Floats, [](T a, T b, Out) { return conv(a, b, {.padding = 1}); }},
      {"convTranspose", Floats, [](T a, T b, Out) { return convTranspose(a, b); }},
      {"maxPool", Floats, [](T a, T, Out) { return maxPool(a, 2); }},
      {"resample", Floats, [](T a, T, Out) { return averagePool(a, 2); }},
      {"gridSample", Floats, [](T a, T b, Out) { return gridSample(a, b.slice(2, {.stop = 1})); }},
      {"channelNorm", Floats, [](T a, T, Out) { return groupNorm(a, 2); }},
      {"rnn", Floats, [](T a, T b, Out) { return Rnn(Cell::Tanh, {{b[0], b[1]}})(a).output; }},
      {"attention", Floats, [](T a, T b, Out) { return attention(a.unsqueeze(0), b.unsqueeze(0), b.unsqueeze(0)); }},
      {"rotaryEmbedding", Floats,
       [](T a, T b, Out) { return rotaryEmbedding(a.unsqueeze(0), b[0].slice(1, {0, 2}), b[1].slice(1, {0, 2})); }},
      {"dequantizeRows", Floats, [](T a, T, Out) { return embedding(indices(a), QuantizedMatrix(a[0]), a.dtype()); }},
      {"quantizedLinear", Floats,
       [](T a, T b, Out) { return linear(concat({a, a}, 2), QuantizedMatrix(b.view({8, 8}))); }},
      {"sliceUpdate", All,
       [](T a, T b, Out) {
         const Tensor y = a.clone();
         return sliceUpdate(y, b.slice(1, {0, 1}), indices(a)[0][0][0], 1), y;
       }},
  };
  for (const auto& [name, reduce] : reductions())
    ops.push_back({name, All, [f = reduce](T a, T, Out) { return f(a, {1}); }});
  ops.insert(ops.end(), elementwiseOps().begin(), elementwiseOps().end());
  return ops;
}

/// Checks its values, and says how it ran.
std::string tryOut(const Op& op, DType dtype) try {
  const DType drawn = dtype == UInt64 ? UInt32 : dtype;  // Squares near 2^64 are past float32's range.
  const Tensor a = sample({4, 4, 4}, drawn, 1).to(dtype);
  const Tensor b = sample({4, 4, 4}, drawn, 1).to(dtype);
  expectAsReference({a, b}, [&](const Inputs& in) { return op.call(in[0], in[1], {}); }, 16);
  std::string way = "composed";
  for (const auto& event : traceOf([&] { op.call(a, b, {}); })) {
    if (event["name"] != op.name || event["args"]["device"] != toString(device())) continue;
    const std::string kernel = event["args"]["kernel"];
    if (kernel == "composed" || kernel == "declined") continue;
    way = kernel == device().backend() ? "native" : fmt::format("native ({})", kernel);
  }
  return way;
} catch (const UnsupportedError&) {
  return "unsupported";
} catch (const Error& error) {
  FAIL_CHECK(error.what());
  return "failed";
}

TEST_CASE("every op runs in each of its dtypes", "[census][conv]") {
  std::set<std::string> unsupported;
  for (const Op& op : allOps()) {
    const OpUnderTest blame(op.name);
    for (const DType dtype : dtypesOf(op.domain)) {
      CAPTURE(dtype);
      const std::string way = tryOut(op, dtype);
      verdicts()[op.name].dtypes[way].insert(dtype);
      if (way == "unsupported") unsupported.insert(op.name);
    }
  }
  if (!unsupported.empty()) throw UnsupportedError(fmt::format("{}", fmt::join(unsupported, ", ")));
}

TEST_CASE("the census has every kernel of the reference", "[census]") {
  // The packed ones stand in for other ops, on a backend that asks for that. The integer ones go by their results.
  const std::set<std::string> notOps{"addCodes", "backend",    "hostCopy",     "integerConv", "lookUp",
                                     "packRnn",  "packedConv", "packedLinear", "tensor"};
  const std::vector<Op> ops = allOps();
  for (const auto& entry : registry::committedEntries()) {
    if (entry.backend != std::string("reference") || notOps.contains(entry.slot)) continue;
    CAPTURE(entry.slot);
    CHECK(std::ranges::count(ops, entry.slot, &Op::name) == 1);
  }
}

}  // namespace
}  // namespace tenon::test
