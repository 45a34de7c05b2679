#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <tenon/tenon.hpp>

#include "onnx/fail.hpp"
#include "onnx/file.hpp"

// What an operator is written against. It has two halves: one reads a node's attributes while the model loads, and
// gives the other, which runs Tenon's ops.
namespace tenon::onnx {

using Ints = std::vector<std::int64_t>;
using Numbers = std::vector<double>;

/// One run of a node. The same code runs again while the model is being recorded, when nothing may be read on the
/// host. So it reads values only by way of `remembered`, which then gives what it gave the first time.
class Call {
 public:
  /// The number of inputs, with those that are left out.
  [[nodiscard]] virtual std::size_t count() const = 0;
  [[nodiscard]] virtual bool has(std::size_t input) const = 0;
  [[nodiscard]] virtual Device device() const = 0;

  /// On `device()`. It must not be written to.
  [[nodiscard]] virtual const Tensor& operator[](std::size_t input) = 0;

  /// For its shape and dtype alone.
  [[nodiscard]] virtual const Tensor& like(std::size_t input) const = 0;

  /// Whether its values are there before the model runs, and whether they are the same in every run.
  [[nodiscard]] virtual bool isKnown(std::size_t input) const = 0;
  [[nodiscard]] virtual bool isConstant(std::size_t input) const = 0;

  /// The values on the host, within `remembered` or `packed`. If they are not known, they steer the model.
  [[nodiscard]] virtual Tensor read(std::size_t input) = 0;

  /// What `make` gives, which may depend on shapes and on `read`.
  template <class Make>
  [[nodiscard]] auto remembered(const Make& make) {
    return std::any_cast<std::invoke_result_t<Make>>(remember([&] { return std::any(make()); }));
  }

  /// What `make` gave the first time for this node, which must depend on constants alone.
  template <class Make>
  [[nodiscard]] auto packed(const Make& make) {
    return std::any_cast<std::invoke_result_t<Make>>(pack([&] { return std::any(make()); }));
  }

  [[nodiscard]] std::optional<Tensor> optional(std::size_t input) {
    return has(input) ? std::optional((*this)[input]) : std::nullopt;
  }

  /// Empty if the input is left out.
  template <class T = std::int64_t>
  [[nodiscard]] std::vector<T> values(std::size_t input) {
    return has(input) ? remembered([&] { return read(input).toVector<T>(); }) : std::vector<T>();
  }

  template <class T = std::int64_t>
  [[nodiscard]] T value(std::size_t input, T otherwise = {}) {
    return has(input) ? remembered([&] { return read(input).item<T>(); }) : otherwise;
  }

 protected:
  ~Call() = default;

 private:
  virtual const std::any& remember(const std::function<std::any()>& make) = 0;
  virtual const std::any& pack(const std::function<std::any()>& make) = 0;
};

/// One tensor, or several.
struct Outputs : std::vector<Tensor> {
  using vector::vector;
  Outputs(const Tensor& only) : vector(1, only) {}
  Outputs(vector all) : vector(std::move(all)) {}
};

using Kernel = std::function<Outputs(Call&)>;

/// A node, as its operator sees it while the model loads. An attribute that no one asks for is unsupported.
class Node {
 public:
  Node(const file::Node& stored, std::int64_t version, std::function<std::optional<Tensor>(std::size_t)> constant)
      : opset(version), constantInput(std::move(constant)), stored_(stored) {}

  std::int64_t opset;
  std::function<std::optional<Tensor>(std::size_t)> constantInput;  ///< If it is an initializer or a Constant's.

  [[nodiscard]] bool wants(std::size_t output) const {
    return output < outputCount() && !stored_.outputs[output].empty();
  }
  [[nodiscard]] std::size_t outputCount() const { return stored_.outputs.size(); }

  template <class T>
  [[nodiscard]] std::optional<T> find(const std::string& name) {
    const file::Attribute* const attribute = take(name);
    if (attribute == nullptr) return std::nullopt;
    if (!std::holds_alternative<T>(*attribute)) fail<UnsupportedError>("the attribute {} is of the wrong kind", name);
    return std::get<T>(*attribute);
  }

  template <class T>
  [[nodiscard]] T required(const std::string& name) {
    const std::optional<T> found = find<T>(name);
    if (!found) fail<UnsupportedError>("the attribute {} is missing", name);
    return *found;
  }

  [[nodiscard]] bool flag(const std::string& name, bool otherwise = false);
  [[nodiscard]] std::int64_t integer(const std::string& name, std::int64_t otherwise);
  [[nodiscard]] double number(const std::string& name, double otherwise);
  [[nodiscard]] Ints integers(const std::string& name);
  [[nodiscard]] int axis(int otherwise);

  /// `names` are in the order of the enumerators, and the first is the default.
  template <class Enum>
  [[nodiscard]] Enum choice(const std::string& name, const std::vector<std::string_view>& names) {
    return static_cast<Enum>(choose(name, names));
  }

  /// For an attribute that has no effect here.
  void ignore(const std::string& name) { asked_.insert(name); }

  [[nodiscard]] std::vector<std::string> unasked() const;

 private:
  const file::Attribute* take(const std::string& name);
  std::ptrdiff_t choose(const std::string& name, const std::vector<std::string_view>& names);

  const file::Node& stored_;
  std::set<std::string> asked_;
};

struct Operator {
  static constexpr std::size_t kAny = SIZE_MAX;

  std::int64_t since;  ///< The opset from which it has had a meaning that Tenon knows.
  std::size_t leastInputs;
  std::size_t mostInputs;
  std::function<Kernel(Node&)> load;  ///< Throws UnsupportedError.
  std::size_t valueInputs = kAny;     ///< Of the inputs after these, only the shape and the dtype matter.
};

using Operators = std::map<std::string_view, Operator>;

// Each family's, from its file in operators/.
[[nodiscard]] Operators castOperators();
[[nodiscard]] Operators convOperators();
[[nodiscard]] Operators elementwiseOperators();
[[nodiscard]] Operators indexOperators();
[[nodiscard]] Operators matmulOperators();
[[nodiscard]] Operators normOperators();
[[nodiscard]] Operators poolOperators();
[[nodiscard]] Operators recurrentOperators();
[[nodiscard]] Operators reduceOperators();
[[nodiscard]] Operators resizeOperators();
[[nodiscard]] Operators shapeOperators();

/// For an operator that has no attributes.
[[nodiscard]] inline std::function<Kernel(Node&)> plain(const Kernel& kernel) {
  return [kernel](Node& /*node*/) { return kernel; };
}

// What the families share

/// A list that was the attribute `name` until the opset `since`, and has been an input from then on.
[[nodiscard]] inline std::function<Ints(Call&)> listOf(Node& node, const std::string& name, std::int64_t since,
                                                       std::size_t input) {
  if (node.opset >= since) return [input](Call& in) { return in.values(input); };
  return [values = node.integers(name)](Call& /*in*/) { return values; };
}

[[nodiscard]] inline Dims dimsOf(const Ints& values) { return {values.begin(), values.end()}; }
[[nodiscard]] inline Tensor asDType(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : x.to(dtype); }
[[nodiscard]] inline TensorOptions like(const Tensor& x) { return {x.dtype(), x.device()}; }

/// Counted from the front. Throws ShapeError.
[[nodiscard]] inline int axisOf(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail<ShapeError>("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

/// The axes from `first` up to `end`.
[[nodiscard]] inline Axes axesBetween(int first, int end) {
  Axes axes;
  while (first < end) axes.append(first++);
  return axes;
}

/// As a matrix whose columns are the axes from `axis` on.
[[nodiscard]] inline Tensor flattened(const Tensor& x, int axis) {
  const auto* const cut = x.shape().begin() + axis;
  return x.reshape({Shape(x.shape().begin(), cut).product(), Shape(cut, x.shape().end()).product()});
}

}  // namespace tenon::onnx
