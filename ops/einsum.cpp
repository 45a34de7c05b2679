// Every contraction is a batched product, so einsum has the speed and the rounding of `matmul` on each backend.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>

#include <tenon/exact.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/matmul.hpp>
#include <tenon/ops/reduce.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/promotion.hpp"

namespace tenon {
namespace {

constexpr std::string_view kEinsum = "einsum";
constexpr std::size_t kMaxEinsumOperands = 64;

/// A label for each axis: a letter or, for the axes of an ellipsis, a number from 1 at its last.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Predicate>
Labels filtered(Labels labels, const Predicate& keeps) {
  std::erase_if(labels, [&](char label) { return !keeps(label); });
  return labels;
}

/// The labels of a term, with `dots` axes for its ellipsis.
Labels expanded(std::string term, int dots) {
  Labels numbers;
  for (int axis = dots; axis > 0; --axis) numbers += static_cast<char>(axis);
  if (const std::size_t at = term.find("..."); at != std::string::npos) term.replace(at, 3, numbers);
  return term;
}

struct Equation {
  Equation(std::string_view given, const std::vector<Tensor>& operands) : text(given) {
    std::string rest(given);
    std::erase(rest, ' ');
    const std::size_t arrow = rest.find("->");
    int mostDots = 0;
    for (std::size_t start = 0, end = std::min(arrow, rest.size()); start <= end;) {
      const std::string term = rest.substr(start, std::min(rest.find(',', start), end) - start);
      start += term.size() + 1;
      if (inputs.size() == operands.size()) refuse("it has more terms than there are operands");
      const Tensor& operand = operands[inputs.size()];
      const auto dots = static_cast<int>(std::max<std::int64_t>(operand.rank() - letterCount(term), 0));
      if (std::ssize(inputs.emplace_back(expanded(term, dots))) != operand.rank())
        fail<ShapeError>(kEinsum, "the term {:?} of {:?} does not fit the shape {}", term, text, operand.shape());
      mostDots = std::max(mostDots, dots);
    }
    if (inputs.size() < operands.size()) refuse("it has fewer terms than there are operands");
    const std::string all = fmt::format("{}", fmt::join(inputs, ""));
    if (arrow == std::string::npos) {
      output = filtered(all, [&](char label) { return label > kMaxRank && std::ranges::count(all, label) == 1; });
      std::ranges::sort(output);
      output.insert(0, expanded("...", mostDots));
      return;
    }
    if (letterCount(rest.substr(arrow + 2)) > kMaxRank) refuse("its result has too many axes");
    output = expanded(rest.substr(arrow + 2), mostDots);
    if (std::ranges::any_of(output,
                            [&](char label) { return !has(all, label) || std::ranges::count(output, label) > 1; }))
      refuse("its result repeats a letter, or has one that no operand has");
  }

  /// A term has letters, and may have one ellipsis.
  [[nodiscard]] std::int64_t letterCount(const std::string& term) const {
    const Labels letters = expanded(term, 0);
    const auto isLetter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    if (!std::ranges::all_of(letters, isLetter)) refuse("a term may have only letters and one ellipsis");
    return std::ssize(letters);
  }

  [[noreturn]] void refuse(std::string_view reason) const { fail<ValueError>(kEinsum, "{:?}: {}", text, reason); }

  std::string_view text;
  std::vector<Labels> inputs;
  Labels output;
};

/// An operand, or a product of some. It has no label twice, and no axis of extent 1.
struct Term {
  /// A repeated label takes the diagonal, which is a view.
  static Term of(const Tensor& x, const Labels& given) {
    Labels labels;
    Layout layout{{}, {}, x.layout().offset};
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.size(axis) != x.size(static_cast<int>(given.find(given[axis]))))
        fail<ShapeError>(kEinsum, "the axes of {} that are labelled {} differ", x.shape(), given[axis]);
      if (x.size(axis) == 1) continue;
      if (!has(labels, given[axis])) labels += given[axis], layout.shape.append(x.size(axis)), layout.strides.append(0);
      layout.strides[static_cast<int>(labels.find(given[axis]))] += x.strides()[axis];
    }
    return {x.withLayout(layout), labels};
  }

  [[nodiscard]] Axes axesOf(const Labels& some) const {
    Axes axes;
    for (const char label : some) axes.append(static_cast<int>(labels.find(label)));
    return axes;
  }

  /// Sums over the axes that are not among those needed.
  void keepOnly(const Labels& needed) {
    const Labels dropped = filtered(labels, [&](char label) { return !has(needed, label); });
    if (dropped.empty()) return;
    values = asDType(sum(values, {axesOf(dropped)}), values.dtype());
    labels = filtered(labels, [&](char label) { return has(needed, label); });
  }

  Tensor values;
  Labels labels;
};

class Contraction {
 public:
  Contraction(const Equation& equation, const std::vector<Tensor>& operands, DType dtype) : output_(equation.output) {
    extents_.fill(1);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Term& term = terms_.emplace_back(Term::of(asDType(operands[i], dtype), equation.inputs[i]));
      for (int axis = 0; axis < term.values.rank(); ++axis) {
        const std::int64_t before = std::exchange(extents_.at(term.labels[axis]), term.values.size(axis));
        if (before == 1 || before == term.values.size(axis)) continue;
        fail<ShapeError>(kEinsum, "an axis of {} in operand {}, of {}, does not fit an earlier one of {}, for {:?}",
                         term.values.size(axis), i, operands[i].shape(), before, equation.text);
      }
    }
  }

  /// Whether it takes more than one op that rounds.
  [[nodiscard]] bool roundsTwice() const {
    const auto sumsAlone = [&](std::size_t i) { return neededOf(i, i) != terms_[i].labels; };
    return terms_.size() > 2 || (terms_.size() == 2 && (sumsAlone(0) || sumsAlone(1)));
  }

  [[nodiscard]] Tensor result() {
    for (std::size_t i = 0; i < terms_.size(); ++i) terms_[i].keepOnly(neededOf(i, i));
    while (terms_.size() > 1) {
      const auto [i, j] = cheapestPair();
      terms_[i] = product(terms_[i], terms_[j], neededOf(i, j));
      terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(j));
    }
    const Term& last = terms_[0];
    const Labels present = filtered(output_, [&](char label) { return has(last.labels, label); });
    return last.values.permute(last.axesOf(present)).view(shapeOf(output_));
  }

 private:
  [[nodiscard]] Shape shapeOf(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.append(extents_.at(label));
    return shape;
  }

  /// The labels of two terms that the result or another term has.
  [[nodiscard]] Labels neededOf(std::size_t i, std::size_t j) const {
    const Labels& first = terms_[i].labels;
    return filtered(first + filtered(terms_[j].labels, [&](char label) { return !has(first, label); }),
                    [&](char label) {
                      for (std::size_t k = 0; k < terms_.size(); ++k) {
                        if (k != i && k != j && has(terms_[k].labels, label)) return true;
                      }
                      return has(output_, label);
                    });
  }

  /// Greedily: the two whose product is the smallest beside themselves. In exact mode no extent may decide.
  [[nodiscard]] std::pair<std::size_t, std::size_t> cheapestPair() const {
    std::pair<std::size_t, std::size_t> best{0, 1};
    double least = INFINITY;
    for (std::size_t j = 1; j < terms_.size() && !isExact(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        double growth = 1;
        for (const char label : neededOf(i, j)) growth *= static_cast<double>(extents_.at(label));
        growth -= static_cast<double>(terms_[i].values.size()) + static_cast<double>(terms_[j].values.size());
        if (growth < least) least = growth, best = {i, j};
      }
    }
    return best;
  }

  [[nodiscard]] Term product(const Term& a, const Term& b, const Labels& needed) const {
    const Labels batch = filtered(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
    const Labels inner = filtered(a.labels, [&](char label) { return !has(needed, label); });
    const Labels rows = filtered(a.labels, [&](char label) { return !has(b.labels, label); });
    const Labels columns = filtered(b.labels, [&](char label) { return !has(a.labels, label); });
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      return term.values.permute(term.axesOf(batch + down + across))
          .reshape({shapeOf(batch).product(), shapeOf(down).product(), shapeOf(across).product()});
    };
    const Tensor left = matrices(a, rows, inner);
    const Tensor right = matrices(b, inner, columns);
    const Labels labels = batch + rows + columns;
    return {(inner.empty() ? left * right : matmul(left, right)).reshape(shapeOf(labels)), labels};
  }

  Labels output_;
  std::vector<Term> terms_;
  std::array<std::int64_t, 128> extents_{};
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  if (operands.empty() || operands.size() > kMaxEinsumOperands)
    fail<ValueError>(kEinsum, "there are {} operands, not from 1 to {}", operands.size(), kMaxEinsumOperands);
  DType dtype = operands[0].dtype();
  for (const Tensor& operand : operands) {
    requireSameDevice(kEinsum, operands[0], operand);
    dtype = promote(kEinsum, dtype, operand.dtype());
  }
  dtype = workingDType(kEinsum, kernels::Domain::Numbers, dtype);
  const Equation parsed(equation, operands);
  Contraction contraction(parsed, operands, dtype);
  if (isFloat(dtype) && itemSize(dtype) == 2 && contraction.roundsTwice())
    contraction = Contraction(parsed, operands, DType::Float32);
  const Tensor result = contraction.result();
  return result.sharesStorage(operands[0]) ? result.clone() : asDense(result, dtype);
}

}  // namespace tenon
