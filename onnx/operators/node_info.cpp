#include <algorithm>
#include <bit>
#include <random>

#include "onnx/program.hpp"

namespace tenon::onnx {

NodeInfo::NodeInfo(const Node& node, const Program& program) : opset(node.opset), node_(node), program_(program) {}

bool NodeInfo::has(std::size_t input) const { return input < node_.inputs.size() && node_.inputs[input] != kNoValue; }
bool NodeInfo::wants(std::size_t output) const { return output < outputCount() && node_.outputs[output] != kNoValue; }
std::size_t NodeInfo::outputCount() const { return node_.outputs.size(); }
std::size_t NodeInfo::inputCount() const { return node_.inputs.size(); }

std::optional<Tensor> NodeInfo::constantInput(std::size_t input) const {
  Constant* const constant = has(input) ? program_.constants[node_.inputs[input]].get() : nullptr;
  return constant != nullptr ? std::optional(constant->values()) : std::nullopt;
}

bool NodeInfo::hasDefault(std::size_t input) const {
  return constantInput(input) && program_.isInput(node_.inputs[input]);
}

bool NodeInfo::hasFourBits(std::size_t input) const {
  const Constant* const constant = has(input) ? program_.constants[node_.inputs[input]].get() : nullptr;
  return constant != nullptr && constant->hasFourBits;
}

std::shared_ptr<Generator> NodeInfo::generator() {
  isRandom_ = true;
  const file::Attribute* const given = take("seed");  // An integer for Dropout, and a float for the others.
  const auto* const whole = std::get_if<std::int64_t>(given);
  const std::optional<double> own = whole != nullptr ? static_cast<double>(*whole) : find<double>("seed");
  std::random_device entropy;
  const std::uint64_t seed = program_.seed ? *program_.seed
                             : own         ? std::bit_cast<std::uint64_t>(*own)
                                           : std::uint64_t{entropy()} << 32 | entropy();
  // Each node has a key of its own, which is the same at every level of optimisation.
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return std::make_shared<Generator>(seed + kGoldenRatio * (node_.outputs.empty() ? 0 : node_.outputs[0]));
}

const file::Attribute* NodeInfo::take(const std::string& name) {
  asked_.insert(name);
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) return nullptr;
  if (const auto* const unusable = std::get_if<file::Unusable>(&found->second))
    fail<UnsupportedError>("the attribute {}: {}", name, unusable->reason);
  return &found->second;
}

bool NodeInfo::flag(const std::string& name, bool otherwise) { return integer(name, otherwise ? 1 : 0) != 0; }
std::int64_t NodeInfo::integer(const std::string& name, std::int64_t otherwise) {
  return find<std::int64_t>(name).value_or(otherwise);
}
double NodeInfo::number(const std::string& name, double otherwise) { return find<double>(name).value_or(otherwise); }
Ints NodeInfo::integers(const std::string& name) { return find<Ints>(name).value_or(Ints()); }

int NodeInfo::axis(int otherwise, const std::string& name) {
  const std::int64_t given = integer(name, otherwise);
  if (given < -kMaxRank || given > kMaxRank)
    fail<UnsupportedError>("the axis is {}, and a tensor has {} at most", given, kMaxRank);
  return static_cast<int>(given);
}

std::optional<DType> NodeInfo::dtype(const std::string& name) {
  const std::int64_t type = integer(name, 0);
  return type != 0 ? std::optional(file::dtypeOf(type)) : std::nullopt;
}

std::int64_t NodeInfo::count(const std::string& name, std::int64_t least, std::optional<std::int64_t> otherwise) {
  const std::optional<std::int64_t> given = otherwise ? find<std::int64_t>(name) : required<std::int64_t>(name);
  if (!given) return otherwise.value_or(0);
  if (*given < least || *given > INT32_MAX)
    fail<UnsupportedError>("the attribute {} is {}, not from {} to {}", name, *given, least, INT32_MAX);
  return *given;
}

std::ptrdiff_t NodeInfo::choose(const std::string& name, const std::vector<std::string_view>& names) {
  const std::string given = find<std::string>(name).value_or(std::string(names[0]));
  const auto found = std::ranges::find(names, given);
  if (found == names.end())
    fail<UnsupportedError>("the attribute {} is {:?}, not one of {}", name, given, fmt::join(names, ", "));
  return found - names.begin();
}

std::vector<std::string> NodeInfo::unasked() const {
  std::vector<std::string> names;
  for (const auto& [name, attribute] : node_.attributes) {
    if (!asked_.contains(name)) names.push_back(name);
  }
  return names;
}

}  // namespace tenon::onnx
