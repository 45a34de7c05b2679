#include <array>

#include <tenon/kernels/attention.hpp>

#include "backend.hpp"
#include "primitives/gemm.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t kMaxHeadWidth = 1024;

using HeadBuffer = std::array<float, kMaxHeadWidth>;

/// The angles have the first values' pairs, and then the second values'.
template <std::int64_t Step>
void rotatePairs(float* __restrict x, const float* cosines, const float* sines, std::int64_t pairs) {
  const std::int64_t gap = Step == 2 ? 1 : pairs;
  for (std::int64_t i = 0; i < pairs; ++i) {
    const float a = x[Step * i];
    const float b = x[Step * i + gap];
    x[Step * i] = a * cosines[i] - b * sines[i];
    x[Step * i + gap] = b * cosines[pairs + i] + a * sines[pairs + i];
  }
}

bool rotaryEmbedding(Context& /*context*/, Tensor& out, const Tensor& x, const kernels::Angles& angles) {
  const std::int64_t width = x.size(3);
  if (width > kMaxHeadWidth) return false;
  if (backend::isDryRun()) return true;
  const std::int64_t heads = x.size(1);
  const std::int64_t length = x.size(2);
  const std::int64_t pairs = angles.cosines.size(3);
  const auto rowOf = [](const Tensor& of, std::int64_t i, std::int64_t j, std::int64_t k) {
    return backend::data(of) + (i * of.strides()[0] + j * of.strides()[1] + k * of.strides()[2]) * itemSize(of.dtype());
  };
  const auto widen = [](float* to, const std::byte* from, DType dtype, std::int64_t count) {
    converters().cast(reinterpret_cast<std::byte*>(to), DType::Float32, from, dtype, count);
  };
  backend::parallelFor(x.size(0) * length, backend::ceilDiv(kGrain, heads * width), [&](auto begin, auto end) {
    HeadBuffer cosines;
    HeadBuffer sines;
    HeadBuffer values;
    for (std::int64_t token = begin; token < end; ++token) {
      const auto [item, place] = std::div(token, length);
      for (const std::int64_t side : {0, 1}) {
        widen(&cosines[side * pairs], rowOf(angles.cosines, item, place, side), angles.cosines.dtype(), pairs);
        widen(&sines[side * pairs], rowOf(angles.sines, item, place, side), angles.sines.dtype(), pairs);
      }
      for (std::int64_t head = 0; head < heads; ++head) {
        widen(values.data(), rowOf(x, item, head, place), x.dtype(), width);
        (angles.interleaved ? rotatePairs<2> : rotatePairs<1>)(values.data(), cosines.data(), sines.data(), pairs);
        converters().cast(rowOf(out, item, head, place), out.dtype(), reinterpret_cast<std::byte*>(values.data()),
                          DType::Float32, width);
      }
    }
  });
  return true;
}

const Registrar<kernels::RotaryEmbedding> rotaryRegistrar(kName, kGemmDTypes, rotaryEmbedding);

}  // namespace
}  // namespace tenon::cpu
