#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include <tenon/ops/random.hpp>

#include "onnx/fail.hpp"
#include "onnx/file.hpp"

namespace tenon::onnx {

using Ints = std::vector<std::int64_t>;
using Numbers = std::vector<double>;

struct Node;
struct Program;

/// A node, as its operator sees it while the model loads. An attribute that no one asks for is unsupported.
class NodeInfo {
 public:
  NodeInfo(const Node& node, const Program& program);

  const std::int64_t opset;

  [[nodiscard]] bool has(std::size_t input) const;
  [[nodiscard]] bool wants(std::size_t output) const;
  [[nodiscard]] std::size_t outputCount() const;
  [[nodiscard]] std::size_t inputCount() const;

  /// On `cpu`, if the input is a constant or has a default.
  [[nodiscard]] std::optional<Tensor> constantInput(std::size_t input) const;
  [[nodiscard]] bool hasDefault(std::size_t input) const;
  /// See `Constant::hasFourBits`.
  [[nodiscard]] bool hasFourBits(std::size_t input) const;

  /// Says that the shapes of the results depend on the values, so that the kernel cannot be recorded.
  void setDataDependent() { isDataDependent_ = true; }
  [[nodiscard]] bool isDataDependent() const { return isDataDependent_; }

  /// The node's own, seeded by the model's option or else by its `seed`. It makes the node a random one.
  [[nodiscard]] std::shared_ptr<Generator> generator();
  [[nodiscard]] bool isRandom() const { return isRandom_; }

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
  [[nodiscard]] int axis(int otherwise, const std::string& name = "axis");
  /// Absent if it is not given, or is 0.
  [[nodiscard]] std::optional<DType> dtype(const std::string& name);
  /// It must be from `least` to the greatest 32-bit integer. Without `otherwise` it is required.
  [[nodiscard]] std::int64_t count(const std::string& name, std::int64_t least,
                                   std::optional<std::int64_t> otherwise = {});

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

  const Node& node_;
  const Program& program_;
  std::set<std::string> asked_;
  bool isDataDependent_ = false;
  bool isRandom_ = false;
};

}  // namespace tenon::onnx
