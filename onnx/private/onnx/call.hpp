#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <tenon/graph/plan.hpp>

#include "onnx/body.hpp"
#include "onnx/value.hpp"

namespace tenon::onnx {

/// The inputs of a node, for its kernel. A kernel calls Tenon's ops once for each plan, and they are recorded and not
/// run. So it may read only those inputs that are known, which its operator's `hostInputs` always are.
class Call {
 public:
  /// An input that is left out is null. If `isOnHost`, they are all known, and the kernel works on those values.
  Call(std::span<Value* const> inputs, Device device, bool isOnHost, Body* body = nullptr)
      : inputs_(inputs), device_(device), isOnHost_(isOnHost), body_(body) {}

  /// The number of inputs, with those that are left out.
  [[nodiscard]] std::size_t count() const { return inputs_.size(); }
  [[nodiscard]] bool has(std::size_t input) const { return input < count() && inputs_[input] != nullptr; }
  [[nodiscard]] Device device() const { return device_; }

  /// On `device()`. It must not be written to.
  [[nodiscard]] const Tensor& operator[](std::size_t input) const;
  [[nodiscard]] std::optional<Tensor> optional(std::size_t input) const {
    return has(input) ? std::optional((*this)[input]) : std::nullopt;
  }

  /// For its shape and dtype alone.
  [[nodiscard]] const Tensor& like(std::size_t input) const {
    return isKnown(input) ? at(input).host : at(input).on(device_);
  }

  /// Null unless it is a weight that has been packed.
  [[nodiscard]] const Packed* packed(std::size_t input) const { return at(input).packed.get(); }

  /// Whether its values are there before the plan runs, and whether they are the model's own.
  [[nodiscard]] bool isKnown(std::size_t input) const { return at(input).host.defined(); }
  [[nodiscard]] bool isConstant(std::size_t input) const { return at(input).isConstant; }

  /// What `make` gives. Its ops run now, on any device, and are no part of the plan.
  template <class Make>
  [[nodiscard]] static auto precomputed(const Make& make) {
    std::optional<std::invoke_result_t<Make>> made;
    graph::runUnrecorded([&] { made.emplace(make()); });
    return std::move(made).value();  // NOLINT(bugprone-unchecked-optional-access): it has been set.
  }

  /// `values`, which are on the host, as a constant of the plan.
  [[nodiscard]] Tensor constant(const Tensor& values, std::optional<DType> dtype = {}) const {
    return precomputed([&] { return values.to(device_, dtype.value_or(values.dtype())); });
  }

  /// Empty if the input is left out. A broadcast may stand for any number of values, so it is first made a tensor,
  /// which a limit on memory covers.
  template <class T = std::int64_t>
  [[nodiscard]] std::vector<T> values(std::size_t input) const {
    return has(input) ? precomputed([&] { return at(input).host.contiguous().toVector<T>(); }) : std::vector<T>();
  }

  template <class T = std::int64_t>
  [[nodiscard]] T value(std::size_t input, T otherwise = {}) const {
    return has(input) ? precomputed([&] { return at(input).host.item<T>(); }) : otherwise;
  }

  // For a ValueKernel

  [[nodiscard]] Value& at(std::size_t input) const;
  [[nodiscard]] const Sequence& sequence(std::size_t input) const;
  [[nodiscard]] Body& body() const { return *body_; }

 private:
  std::span<Value* const> inputs_;
  Device device_;
  bool isOnHost_;
  Body* body_;
};

/// One tensor, or several.
struct Outputs : std::vector<Tensor> {
  using vector::vector;
  Outputs(const Tensor& only) : vector(1, only) {}
  Outputs(vector all) : vector(std::move(all)) {}
};

using Kernel = std::function<Outputs(Call&)>;

/// For an operator that has a body, or takes or gives what is no tensor. It is called in every run, on real tensors.
using ValueKernel = std::function<std::vector<Value>(Call&)>;

}  // namespace tenon::onnx
