#include "tensor_table.hpp"

#include <algorithm>
#include <vector>

#include <tenon/format.hpp>
#include <tenon/tenon.hpp>

namespace tenon::cli {

std::string printable(const std::string& text) {
  const std::string escaped = fmt::format("{:?}", text);
  return escaped.substr(1, escaped.size() - 2);
}

std::string figuresOf(const Tensor& tensor) {
  constexpr std::int64_t kPiece = 1 << 20;
  const DType wide = isFloat(tensor.dtype()) ? DType::Float64 : tensor.dtype();
  std::vector<Tensor> least;
  std::vector<Tensor> greatest;
  std::int64_t nans = 0;
  double total = 0;
  for (std::int64_t first = 0; first < tensor.size(); first += kPiece) {
    const Tensor values = tensor.view({-1}).slice(0, {first, first + kPiece}).to(wide);
    const auto without = [&](double neutral) { return isFloat(wide) ? where(isnan(values), neutral, values) : values; };
    least.push_back(min(without(INFINITY)));
    greatest.push_back(max(without(-INFINITY)));
    total += sum(without(0).to(DType::Float64)).item<double>();
    nans += sum(isnan(values)).item<std::int64_t>();
  }
  const auto row = [&](const auto&... figures) {
    return fmt::format("{:>12}  {:>12}  {:>12}  {:>5}", figures..., nans);
  };
  if (nans == tensor.size()) return row("-", "-", "-");
  const auto text = [&](const Tensor& x) {
    if (isFloat(wide)) return fmt::format("{:.6g}", x.item<double>());
    return wide == DType::UInt64 ? fmt::to_string(x.item<std::uint64_t>()) : fmt::to_string(x.item<std::int64_t>());
  };
  return row(text(min(stack(least))), text(max(stack(greatest))),
             fmt::format("{:.6g}", total / static_cast<double>(tensor.size() - nans)));
}

TensorTable::TensorTable(const std::map<std::string, TensorInfo>& rows) {
  for (const auto& [name, info] : rows) {
    nameWidth_ = std::clamp<std::size_t>(printable(name).size(), nameWidth_, 100);
    shapeWidth_ = std::max(shapeWidth_, toString(info.shape).size());
  }
  printRow("name", "dtype", "shape", fmt::format("{:>12}  {:>12}  {:>12}  {:>5}", "min", "max", "mean", "NaNs"));
}

void TensorTable::print(const std::string& name, const TensorInfo& info, const std::string& figures,
                        std::string_view quantization) const {
  printRow(name, quantization.empty() ? toString(info.dtype) : quantization, toString(info.shape), figures);
}

void TensorTable::printRow(const std::string& name, std::string_view dtype, const std::string& shape,
                           const std::string& rest) const {
  fmt::print("{:{}}  {:13}  {:{}}  {}\n", printable(name), nameWidth_, dtype, shape, shapeWidth_, rest);
}

}  // namespace tenon::cli
