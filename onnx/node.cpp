#include <algorithm>

#include "onnx/node.hpp"

namespace tenon::onnx {

const file::Attribute* Node::take(const std::string& name) {
  asked_.insert(name);
  const auto found = stored_.attributes.find(name);
  if (found == stored_.attributes.end()) return nullptr;
  if (const auto* const unusable = std::get_if<file::Unusable>(&found->second))
    fail<UnsupportedError>("the attribute {}: {}", name, unusable->reason);
  return &found->second;
}

bool Node::flag(const std::string& name, bool otherwise) { return integer(name, otherwise ? 1 : 0) != 0; }
std::int64_t Node::integer(const std::string& name, std::int64_t otherwise) {
  return find<std::int64_t>(name).value_or(otherwise);
}
double Node::number(const std::string& name, double otherwise) { return find<double>(name).value_or(otherwise); }
Ints Node::integers(const std::string& name) { return find<Ints>(name).value_or(Ints()); }

int Node::axis(int otherwise) {
  const std::int64_t given = integer("axis", otherwise);
  if (given < -kMaxRank || given > kMaxRank)
    fail<UnsupportedError>("the axis is {}, and a tensor has {} at most", given, kMaxRank);
  return static_cast<int>(given);
}

std::ptrdiff_t Node::choose(const std::string& name, const std::vector<std::string_view>& names) {
  const std::string given = find<std::string>(name).value_or(std::string(names[0]));
  const auto found = std::ranges::find(names, given);
  if (found == names.end())
    fail<UnsupportedError>("the attribute {} is {:?}, not one of {}", name, given, fmt::join(names, ", "));
  return found - names.begin();
}

std::vector<std::string> Node::unasked() const {
  std::vector<std::string> names;
  for (const auto& [name, attribute] : stored_.attributes) {
    if (!asked_.contains(name)) names.push_back(name);
  }
  return names;
}

}  // namespace tenon::onnx
