#pragma once

#include <optional>
#include <vector>

#include "onnx/program.hpp"

namespace tenon::onnx {

/// For a pass that finds a pattern: who makes each value, and how often it is used. It lasts while no node moves.
class Rewriter {
 public:
  explicit Rewriter(Program& program);

  /// The node that makes the value, if it is that operator and the value is used that many times.
  [[nodiscard]] Node* maker(ValueId id, std::string_view op, std::size_t uses = 1) const;
  /// The same for any operator, and for any number of uses.
  [[nodiscard]] Node* maker(ValueId id) const { return usesOf(id) == 1 ? makers_[id] : nullptr; }
  [[nodiscard]] Node* anyMaker(ValueId id, std::string_view op) const { return maker(id, op, usesOf(id)); }
  [[nodiscard]] Node* anyMaker(ValueId id) const { return id < makers_.size() ? makers_[id] : nullptr; }
  [[nodiscard]] std::size_t usesOf(ValueId id) const { return id < uses_.size() ? uses_[id] : 0; }

  /// A constant float with one value and no more axes than `maxRank`, and the relative error of its dtype.
  struct Number {
    double value;
    double roundoff;

    [[nodiscard]] bool isNear(double exact) const;
  };
  [[nodiscard]] std::optional<Number> number(ValueId id, int maxRank = 0) const;

  /// A constant int64 with no axes.
  [[nodiscard]] std::optional<std::int64_t> integer(ValueId id) const;

  /// For a node of two inputs of which one is a number: the other, and the number.
  [[nodiscard]] std::optional<std::pair<ValueId, Number>> withNumber(const Node* node, int maxRank = 0) const;

  /// A value as a coefficient times some factors, however Mul, Div and Pow spell that. It looks only into values that
  /// have no other use.
  struct Product {
    Number coefficient{1, 0};
    std::vector<ValueId> factors{};
  };
  [[nodiscard]] Product productOf(ValueId id) const;
  [[nodiscard]] Product productOf(const Node& node) const;

  /// Makes the node another operator, with the same outputs and label. What it used before is left for dead.
  void replace(Node& node, std::string op, std::vector<ValueId> inputs, file::Attributes attributes,
               std::int64_t opset = 1);

 private:
  void multiplyIn(Product& product, ValueId id, int depth) const;
  [[nodiscard]] bool multiplyIn(Product& product, const Node& node, int depth) const;
  void release(ValueId id);

  Program& program_;
  std::vector<Node*> makers_;
  std::vector<std::size_t> uses_;
};

/// For a pass that puts some values in the place of others.
class Substitutions {
 public:
  explicit Substitutions(const Program& program);

  /// `to` is not itself replaced.
  void replace(ValueId from, ValueId to) {
    if (from != kNoValue) ids_[from] = to;
  }
  void apply(std::vector<ValueId>& ids) const;

 private:
  std::vector<ValueId> ids_;
};

}  // namespace tenon::onnx
