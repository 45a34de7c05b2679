#include "onnx/call.hpp"

#include <algorithm>

#include "onnx/operator.hpp"

namespace tenon::onnx {

const Tensor& Call::operator[](std::size_t input) const { return isOnHost_ ? at(input).host : at(input).on(device_); }

Value& Call::at(std::size_t input) const {
  if (!has(input)) fail<ValueError>("input {} is missing", input);
  return *inputs_[input];
}

const Sequence& Call::sequence(std::size_t input) const {
  const std::optional<Sequence>& found = at(input).sequence;
  if (!found) fail<ValueError>("input {} is not a sequence", input);
  return *found;
}

void requireRank(std::string_view name, const Tensor& x, int least, int most) {
  if (x.rank() >= least && x.rank() <= most) return;
  fail<ShapeError>("the shape of {} is {}, and must have {} axes", name, x.shape(),
                   least == most ? std::to_string(least) : fmt::format("{} to {}", least, most));
}

void requireShape(std::string_view name, const Tensor& x, const Shape& shape) {
  if (std::ranges::equal(x.shape(), shape, [](std::int64_t a, std::int64_t b) { return a == b || b == -1; })) return;
  std::vector<std::string> extents;
  for (const std::int64_t extent : shape) extents.push_back(extent == -1 ? "?" : std::to_string(extent));
  fail<ShapeError>("the shape of {} is {}, and must be [{}]", name, x.shape(), fmt::join(extents, ", "));
}

}  // namespace tenon::onnx
