#include <algorithm>
#include <array>
#include <cctype>

#include "onnx/activations.hpp"

namespace tenon::onnx {
namespace {

enum Input : std::size_t { kX, kW, kR, kB, kLengths, kHidden, kCell, kPeepholes, kWScale, kWZero, kRScale, kRZero };

/// W or R, of the inputs that `get` gives as optionals. DynamicQuantizeLSTM has their transposes as codes.
template <class Get>
std::optional<Tensor> matricesAt(Input input, bool areCodes, const Get& get) {
  std::optional<Tensor> given = get(input);
  if (!areCodes) return given;
  const auto [scales, zeroPoints] = std::pair(get(input == kW ? kWScale : kRScale), get(input == kW ? kWZero : kRZero));
  if (!given || !scales || !zeroPoints) return std::nullopt;
  requireRank("a weight", *given, 3, 3);
  const auto byRow = [&](const Tensor& values) { return values.reshape({given->size(0), -1, 1}).to(DType::Float32); };
  return (given->transpose().to(DType::Float32) - byRow(*zeroPoints)) * byRow(*scales);
}

/// It runs as Tenon's Rnn where that has the node's options and the weights are constants, and otherwise step by step.
class Recurrent {
 public:
  Recurrent(NodeInfo& node, Cell cell, const std::vector<std::string>& usual)
      : cell_(cell),
        direction_(node.choice<Direction>("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == Direction::Both ? 2 : 1),
        isBatchFirst_(node.flag("layout")),
        couplesGates_(cell == Cell::Lstm && node.flag("input_forget")),
        bound_(node.find<double>("clip")),
        each_(usual.size()),
        hasCodes_(node.inputCount() > kWScale) {
    node.ignore("hidden_size");
    if (cell == Cell::Gru && !node.flag("linear_before_reset")) cell_ = Cell::GruResetBefore;
    auto names = node.find<std::vector<std::string>>("activations").value_or(std::vector<std::string>());
    for (std::size_t i = 0, count = names.empty() ? each_ * directions_ : 0; i < count; ++i)
      names.push_back(usual[i % each_]);
    if (names.size() < each_ * directions_)
      fail<UnsupportedError>("it takes {} activations, and has {}", each_ * directions_, names.size());
    names.resize(each_ * directions_);
    for (std::string& name : names)
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    if (cell == Cell::Tanh && std::ranges::count(names, "relu") == directions_) cell_ = Cell::Relu;
    isUsual_ = !bound_ && !couplesGates_;
    Activations activations(node.find<Numbers>("activation_alpha").value_or(Numbers()),
                            node.find<Numbers>("activation_beta").value_or(Numbers()));
    for (std::size_t i = 0; i < names.size(); ++i) {
      functions_.push_back(activations.next(names[i]));
      isUsual_ = isUsual_ && (cell_ == Cell::Relu || names[i] == usual[i % each_]);
    }
  }

  /// It has no kernel if the node does not suit Tenon's Rnn.
  Prepacked prepack(const NodeInfo& node, Device device) {
    if (!isUsual_ || node.has(kPeepholes)) return {};
    const auto weight = [&](Input input) {
      const std::optional<Tensor> values = node.constantInput(input);
      return values ? std::optional(values->to(device)) : std::nullopt;
    };
    const auto [w, r, b] = std::array{matricesAt(kW, hasCodes_, weight), matricesAt(kR, hasCodes_, weight), weight(kB)};
    if (!w || !r || (node.has(kB) && !b)) return {};
    layer_.emplace(cell_, rnnWeightsFromOnnx(cell_, *w, *r, b), RnnOptions{direction_});
    recurrentShape_ = r->shape();
    return {*this, (w->size() + r->size() + (b ? b->size() : 0)) * itemSize(w->dtype())};
  }

  Outputs operator()(Call& in) const {
    const auto turned = [&](const Tensor& x) { return isBatchFirst_ ? x.transpose(0, 1) : x; };
    const Tensor x = turned(in[kX]);
    const auto isPrepacked = [&](Input input) { return !in.has(input) || in.isConstant(input); };
    const Rnn* const layer =
        layer_ && std::ranges::all_of(std::array{kW, kR, kB, kWScale, kWZero, kRScale, kRZero}, isPrepacked) ? &*layer_
                                                                                                             : nullptr;
    const Shape r = layer != nullptr ? recurrentShape_ : matrices(in, kR).shape();
    if (x.rank() != 3 || r.size() != 3 || r[0] != directions_)
      fail<ShapeError>("X is {} and R {}, for {} directions", x.shape(), r, directions_);
    const auto initial = [&](Input input) {
      return in.has(input) ? turned(in[input]) : zeros({directions_, x.size(1), r[2]}, like(x));
    };
    RnnState state{initial(kHidden)};
    if (cell_ == Cell::Lstm) state.cell = initial(kCell);

    const Ints lengths = in.values(kLengths);
    if (std::ranges::any_of(lengths, [&](std::int64_t length) { return length < 0 || length > x.size(0); }))
      fail<ValueError>("the lengths are {}, and X has {} steps", lengths, x.size(0));
    if (std::ranges::count(lengths, 0) > 0) {  // Such a sequence ends with a state of zeros, as in ONNX Runtime.
      const Tensor runs = in[kLengths].unsqueeze(1) > 0;
      state = {where(runs, state.hidden, 0), state.cell ? std::optional(where(runs, *state.cell, 0)) : std::nullopt};
    }

    const auto [output, last] = layer != nullptr
                                    ? (*layer)(x, {state, in.has(kLengths) ? std::optional(lengths) : std::nullopt})
                                    : runStepByStep(in, widened(x), state);
    const Tensor y = output.reshape({x.size(0), x.size(1), directions_, r[2]});
    Outputs outputs{isBatchFirst_ ? y.transpose(0, 1) : y.transpose(1, 2), turned(last.hidden)};
    if (last.cell) outputs.push_back(turned(*last.cell));
    for (Tensor& result : outputs) result = asDType(result, x.dtype());
    return outputs;
  }

 private:
  [[nodiscard]] Tensor matrices(Call& in, Input input) const {
    return matricesAt(input, hasCodes_, [&](Input i) { return std::optional(in[i]); }).value();
  }

  [[nodiscard]] RnnResult runStepByStep(Call& in, const Tensor& x, const RnnState& given) const {
    const auto weights =
        rnnWeightsFromOnnx(cell_, widened(matrices(in, kW)), widened(matrices(in, kR)), in.optional(kB));
    const std::int64_t time = x.size(0);
    RnnState state{given.hidden.to(x.dtype()), given.cell ? std::optional(given.cell->to(x.dtype())) : std::nullopt};
    const Tensor output({time, x.size(1), directions_, weights[0].recurrent.size(1)}, x.dtype(), x.device());
    for (std::int64_t d = 0; d < directions_; ++d) {
      const Tensor projected = linear(x, weights[d].input, {weights[d].inputBias});
      const std::optional<Tensor> peepholes =
          in.has(kPeepholes) ? std::optional(in[kPeepholes][d].reshape({3, -1})) : std::nullopt;
      for (std::int64_t i = 0; i < time; ++i) {
        const std::int64_t t = direction_ == Direction::Backward || d == 1 ? time - 1 - i : i;
        Tensor hidden = state.hidden[d];
        Tensor cell = state.cell ? (*state.cell)[d] : hidden;
        const auto [nextHidden, nextCell] = step(d, weights[d], peepholes, projected[t], hidden, cell);
        const Tensor isLive = in.has(kLengths) ? in[kLengths].unsqueeze(1) > t : ones({}, {DType::Bool, x.device()});
        where(isLive, nextHidden, 0, output[t].select(1, d));
        where(isLive, nextHidden, hidden, hidden);
        if (nextCell) where(isLive, *nextCell, cell, cell);
      }
    }
    return {output, state};
  }

  /// The gates are in Tenon's order, and the peepholes in ONNX's: input, output, forget.
  [[nodiscard]] RnnState step(std::int64_t d, const RnnWeights& weights, const std::optional<Tensor>& peepholes,
                              const Tensor& projected, const Tensor& hidden, const Tensor& cell) const {
    const auto activate = [&](std::size_t which, const Tensor& sums) {
      return functions_[d * each_ + which](bound_ ? clip(sums, -*bound_, *bound_) : sums);
    };
    const int count = gateCount(cell_);
    const auto fromInput = split(projected, count, 1);
    const auto fromState = [&](int gate, const Tensor& source) {
      return linear(source, split(weights.recurrent, count)[gate],
                    {weights.recurrentBias ? std::optional(split(*weights.recurrentBias, count)[gate]) : std::nullopt});
    };
    const auto sums = [&](int gate) { return fromInput[gate] + fromState(gate, hidden); };
    if (count == 1) return {activate(0, sums(0))};
    if (count == 3) {
      const Tensor reset = activate(0, sums(0));
      const Tensor kept = activate(0, sums(1));
      const Tensor fresh = activate(
          1, fromInput[2] + (cell_ == Cell::Gru ? reset * fromState(2, hidden) : fromState(2, reset * hidden)));
      return {fresh + kept * (hidden - fresh)};
    }
    const auto gate = [&](int index, int peephole, const Tensor& seen) {
      return activate(0, peepholes ? sums(index) + (*peepholes)[peephole] * seen : sums(index));
    };
    const Tensor input = gate(0, 0, cell);
    const Tensor next = (couplesGates_ ? 1 - input : gate(1, 2, cell)) * cell + input * activate(1, sums(2));
    return {gate(3, 1, next) * functions_[d * each_ + 2](next), next};
  }

  Cell cell_;
  Direction direction_;
  std::int64_t directions_;
  bool isBatchFirst_;
  bool couplesGates_;
  std::optional<double> bound_;
  std::size_t each_;  // The activations of one direction.
  bool hasCodes_;
  std::vector<ActivationFunction> functions_;
  bool isUsual_;
  std::optional<Rnn> layer_;
  Shape recurrentShape_;  // Of the layer's R.
};

Operator recurrent(std::size_t maxInputs, Cell cell, const std::vector<std::string>& activations) {
  const auto prepack = [=](NodeInfo& node, Device device) {
    return Recurrent(node, cell, activations).prepack(node, device);
  };
  const bool hasCodes = maxInputs > kWScale;
  return {.since = hasCodes ? 1 : 7,
          .minInputs = 3,
          .maxInputs = maxInputs,
          .load = [=](NodeInfo& node) { return Recurrent(node, cell, activations); },
          .hostInputs = {kLengths},
          .keepsPrecision = hasCodes,
          .prepack = prepack,
          .prepackedInputs = {kW, kR, kB, kWScale, kWZero, kRScale, kRZero}};
}

}  // namespace

Operators recurrentOperators() {
  return {
      {"GRU", recurrent(6, Cell::Gru, {"sigmoid", "tanh"})},
      {"LSTM", recurrent(8, Cell::Lstm, {"sigmoid", "tanh", "tanh"})},
      {"RNN", recurrent(6, Cell::Tanh, {"tanh"})},
      {"com.microsoft.DynamicQuantizeLSTM", recurrent(12, Cell::Lstm, {"sigmoid", "tanh", "tanh"})},
  };
}

}  // namespace tenon::onnx
