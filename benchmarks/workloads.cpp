#include "workloads.hpp"

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <map>
#include <stdexcept>
#include <vector>

#include <tenon/backend/parallel.hpp>

#include "odometry/network.hpp"
#include "vad/model.hpp"

namespace bench {
namespace {

using namespace tenon;

/// A block of random values, repeated: drawing them all would take longer than the measurement.
Tensor randomTensor(const Shape& shape, DType dtype, Device device, double bound = 1) {
  static Generator generator(1);
  constexpr std::int64_t kBlock = (1 << 18) - 5;
  const std::int64_t size = shape.product();
  const Tensor block = generator.uniform({std::min(size, kBlock)}, -bound, bound, {.device = "cpu"}).to(device, dtype);
  return tile(block, {(size + kBlock - 1) / kBlock}).slice(0, {.stop = size}).view(shape);
}

Tensor onReference(const Tensor& x) { return x.to("reference"); }

/// The last items of the first axis, where an error of indexing would show.
Tensor tail(const Tensor& x) { return x.slice(0, {.start = x.rank() == 1 ? -4096 : -2}); }

/// An error is judged against the expected value or, where that is smaller, against the mean magnitude of them all.
void require(const Tensor& actual, const Tensor& expected, double tolerance) {
  const double scale = tolerance == 0 ? 0 : std::min(mean(abs(expected.to(DType::Float64))).item<double>(), 1.0);
  if (!allClose(actual, expected, {tolerance, tolerance * scale})) throw std::runtime_error("the result is wrong");
}

double toleranceOf(DType dtype) { return itemSize(dtype) == 2 ? 2e-2 : 1e-3; }

template <class Call>
Timing time(const Case& c, const Call& call) {
  return timeCalls(call, [&] { c.device.synchronize(); });
}

Timing upload(const Case& c) {
  const std::int64_t size = c.shape.product();
  std::vector<std::byte> host(size * itemSize(c.dtype));
  const Tensor values = randomTensor(c.shape, c.dtype, "cpu", 200);
  values.copyCastTo(host.data(), c.dtype, size);
  Tensor out(c.shape, c.to, c.device);
  const auto call = [&] { out.copyCast(host.data(), c.dtype, size); };
  call();
  require(tail(out), onReference(tail(values)).to(c.to), 0);
  return time(c, call);
}

Timing download(const Case& c) {
  const Tensor x = randomTensor(c.shape, c.dtype, c.device);
  std::vector<std::byte> host(x.size() * itemSize(c.to));
  const auto call = [&] { x.copyCastTo(host.data(), c.to, x.size()); };
  call();
  require(tail(Tensor::wrap(host.data(), c.shape, c.to, "cpu")), onReference(tail(x)).to(c.to), 0);
  return time(c, call);
}

Timing copy(const Case& c) {
  Tensor x = randomTensor(c.shape, c.dtype, c.device, 200);
  if (!c.axes.empty()) x = x.permute(c.axes);
  Tensor out(x.shape(), c.to, c.device);
  out.copyCast(x);
  require(tail(out), onReference(tail(x)).to(c.to), 0);
  return time(c, [&] { out.copyCast(x); });
}

/// For an op whose result has a row for each of `x`. `other` has rows to match, or serves them all.
Timing timeByRows(const Case& c, const Tensor& x, const Tensor& other, Tensor (*op)(const Tensor&, const Tensor&)) {
  const Tensor rows = c.op == "add" || other.rank() == 3 ? tail(other) : other;
  require(tail(op(x, other)), op(onReference(tail(x)), onReference(rows)), toleranceOf(c.dtype));
  return time(c, [&] { return op(x, other); });
}

Timing rowwise(const Case& c) {
  const Tensor x = randomTensor(c.shape, c.dtype, c.device);
  const Tensor other = randomTensor(c.op == "add" ? c.shape : Shape{c.shape[-1]}, c.dtype, c.device);
  if (c.op == "softmax") return timeByRows(c, x, other, [](const Tensor& a, const Tensor&) { return softmax(a); });
  if (c.op == "layerNorm")
    return timeByRows(c, x, other, [](const Tensor& a, const Tensor& b) { return layerNorm(a, {b, b}); });
  return timeByRows(c, x, other, [](const Tensor& a, const Tensor& b) { return a + b; });
}

/// The shape is [m, k, n], or [batch, m, k, n].
Timing product(const Case& c) {
  Shape left = c.shape;
  Shape right = c.shape;
  left.erase(left.size() - 1);
  right.erase(right.size() - 3);
  return timeByRows(c, randomTensor(left, c.dtype, c.device), randomTensor(right, c.dtype, c.device),
                    [](const Tensor& a, const Tensor& b) { return matmul(a, b); });
}

Timing total(const Case& c) {
  const Tensor x = randomTensor(c.shape, c.dtype, c.device);
  const Device oracle = c.device.isHost() ? "reference" : "cpu";
  require(sum(x, {c.axes}), sum(x.to(oracle), {c.axes}), toleranceOf(c.dtype));
  return time(c, [&] { return sum(x, {c.axes}); });
}

Timing tinyAdd(const Case& c) {
  const Tensor x = randomTensor(c.shape, c.dtype, c.device);
  require(x + x, onReference(x) * 2, 0);
  return time(c, [&] { return x + x; });
}

/// The shape is [steps, batch, directions, units].
Timing lstm(const Case& c) {
  const FlatRnn layer{Cell::Lstm, c.shape[3], c.shape[3], c.shape[2]};
  const Tensor weights = randomTensor({layer.size()}, c.dtype, c.device, 1 / std::sqrt(layer.units));
  const RnnOptions options{layer.directions == 2 ? Direction::Both : Direction::Forward};
  const Rnn network(layer.cell, layer.split(weights), options);
  const Tensor x = randomTensor({c.shape[0], c.shape[1], layer.features}, c.dtype, c.device);
  const Slice last{.start = -1};
  const Rnn oracle(layer.cell, layer.split(weights.to("cpu")), options);
  require(network(x).output.slice(1, last), oracle(x.slice(1, last).to("cpu")).output, 1e-5);
  return time(c, [&] { return network(x); });
}

/// The driver checks the probabilities against the peer's.
Timing detectVoice(const Case& c) {
  const vad::Model model(TensorFile(c.weights), c.device);
  const auto samples = load(c.folder + "/samples.npy", {.device = "cpu"}).toVector<float>();
  const auto call = [&] {
    vad::Model::State state;
    return model(tensor(samples, {.device = c.device}), state).toVector<float>();
  };
  save(c.folder + "/probabilities.npy", tensor(call(), {.device = "cpu"}));
  return time(c, call);
}

/// Also reports the first call, which records and compiles.
template <class Call>
Timing timeRecorded(const Case& c, const Call& call, const std::function<void()>& check) {
  c.device.synchronize();
  const auto start = std::chrono::steady_clock::now();
  call();
  c.device.synchronize();
  const std::chrono::duration<double, std::milli> first = std::chrono::steady_clock::now() - start;
  std::cerr << c.op << " on " << c.device << ": Tenon's first call takes " << first.count() << " ms\n";
  for (int i = 0; i < 3; ++i) check();
  return time(c, call);
}

Timing chain(const Case& c) {
  const auto function = [](const Tensor& a, const Tensor& b) { return tanh(a * b + a) * 0.5 - b; };
  const auto compiled = compile(function);
  const Tensor a = randomTensor(c.shape, c.dtype, c.device);
  const Tensor b = randomTensor(c.shape, c.dtype, c.device);
  return timeRecorded(
      c, [&] { return compiled(a, b); },
      [&] { require(tail(compiled(a, b)), function(onReference(tail(a)), onReference(tail(b))), 1e-6); });
}

Timing estimateMotion(const Case& c) {
  odometry::Weights weights({}, 1, c.device);
  odometry::Weights oracleWeights({}, 1, "reference");
  const auto compiled = compile(odometry::Network(weights));
  const Tensor x = randomTensor(c.shape, c.dtype, c.device);
  const Tensor expected = odometry::Network(oracleWeights)(onReference(x)).second;
  return timeRecorded(c, [&] { return compiled(x); }, [&] { require(compiled(x).second, expected, 1e-5); });
}

// The host's limits

Timing plainMemcpy(const Case& c) {
  const Tensor x = randomTensor(c.shape, c.dtype, c.device);
  const Access<const void> from(x);
  const Access<void> to(x.clone());
  return time(c, [&] {
    backend::parallelFor(x.size() * itemSize(c.dtype), 1 << 16, [&](std::int64_t begin, std::int64_t end) {
      std::memcpy(static_cast<char*>(to.data()) + begin, static_cast<const char*>(from.data()) + begin, end - begin);
    });
  });
}

Timing bareAdd(const Case& c) {
  const auto x = randomTensor(c.shape, c.dtype, c.device).toVector<float>();
  return time(c, [&] {
    auto* const out = static_cast<float*>(std::malloc(x.size() * sizeof(float)));
    for (std::size_t i = 0; i < x.size(); ++i) out[i] = x[i] + x[i];
    asm volatile("" : : "r"(out) : "memory");  // Keeps the compiler from dropping the work.
    std::free(out);
  });
}

}  // namespace

Timing measure(const Case& c) {
  static const std::map<std::string, Timing (*)(const Case&)> kWorkloads{
      {"upload", upload},      {"download", download}, {"copy", copy},         {"add", rowwise},
      {"biasAdd", rowwise},    {"softmax", rowwise},   {"layerNorm", rowwise}, {"matmul", product},
      {"sum", total},          {"tinyAdd", tinyAdd},   {"lstm", lstm},         {"vad", detectVoice},
      {"memcpy", plainMemcpy}, {"bareAdd", bareAdd},   {"chain", chain},       {"odometry", estimateMotion}};
  return kWorkloads.at(c.op)(c);
}

}  // namespace bench
