#include <algorithm>
#include <vector>

#include <tenon/backend/run_scope.hpp>
#include <tenon/kernels/search.hpp>

#include "kernels/elements.hpp"

namespace tenon::reference {
namespace {

bool nonzero(Context& /*context*/, Tensor& positions, const Tensor& mask) {
  if (backend::isDryRun()) return true;
  const auto* const isTrue = backend::data<std::uint8_t>(mask);
  auto* next = backend::data<std::int64_t>(positions);
  // Each position is written, and kept only if it counts, which spares a branch that cannot be predicted.
  for (std::int64_t i = 0, *const end = next + positions.size(); next != end; next += isTrue[i++] != 0 ? 1 : 0)
    *next = i;
  return true;
}

template <class T>
bool nms(Context& /*context*/, Tensor& isKept, const Tensor& boxes, double threshold, std::int64_t maxCount) {
  if (backend::isDryRun()) return true;
  auto* marks = backend::data<std::uint8_t>(isKept);
  const T* corners = backend::data<T>(boxes);
  for (std::int64_t list = 0; list < boxes.size(0); ++list) {
    std::vector<kernels::Box<T>> kept;
    for (std::int64_t i = 0; i < boxes.size(1); ++i, ++marks, corners += 4) {
      if (i % 256 == 0) backend::throwIfCancelled();
      const kernels::Box<T> box{corners[0], corners[1], corners[2], corners[3]};
      const auto suppresses = [&](const auto& better) { return better.suppresses(box, static_cast<T>(threshold)); };
      *marks = *marks != 0 && std::ssize(kept) < maxCount && std::ranges::none_of(kept, suppresses) ? 1 : 0;
      if (*marks != 0) kept.push_back(box);
    }
  }
  return true;
}

const Registrar<kernels::Nonzero> nonzeroRegistrar(kName, {DType::Bool}, nonzero);
const Registrar<kernels::Nms> nmsFloatRegistrar(kName, {DType::Float32}, nms<float>);
const Registrar<kernels::Nms> nmsDoubleRegistrar(kName, {DType::Float64}, nms<double>);

}  // namespace
}  // namespace tenon::reference
