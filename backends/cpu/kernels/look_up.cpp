#include <tenon/backend/parallel.hpp>
#include <tenon/kernels/integer.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/look_up.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Bytes = VectorOf<std::uint8_t>;
constexpr auto kBytes = kTagOf<std::uint8_t>;

/// From a table of `Size` bytes. A shuffle takes the low four bits of each code, and each higher bit chooses a half.
template <int Size>
HWY_INLINE Bytes lookUpIn(const std::uint8_t* table, Bytes codes) {
  if constexpr (Size == 16) {
    return hn::TableLookupBytes(hn::LoadDup128(kBytes, table), codes & hn::Set(kBytes, 15));
  } else {
    return hn::IfThenElse(hn::TestBit(codes, hn::Set(kBytes, Size / 2)), lookUpIn<Size / 2>(table + Size / 2, codes),
                          lookUpIn<Size / 2>(table, codes));
  }
}

HWY_FLATTEN void lookUpRun(std::uint8_t* HWY_RESTRICT out, const std::uint8_t* codes, std::int64_t count,
                           const std::uint8_t* table) {
  constexpr std::int64_t kLanes = kLanesOf<std::uint8_t>;
  std::int64_t i = 0;
  for (; HWY_TARGET != HWY_SSE2 && i + kLanes <= count; i += kLanes)  // SSE2 has no such shuffle.
    hn::StoreU(lookUpIn<256>(table, hn::LoadU(kBytes, codes + i)), kBytes, out + i);
  for (; i < count; ++i) out[i] = table[codes[i]];
}

bool lookUp(Context& /*context*/, Tensor& out, const Tensor& codes, const Tensor& table) {
  if (backend::isDryRun()) return true;
  backend::parallelFor(out.size(), 2 * kGrain, [&](std::int64_t begin, std::int64_t end) {
    lookUpRun(backend::data<std::uint8_t>(out) + begin, backend::data<std::uint8_t>(codes) + begin, end - begin,
              backend::data<std::uint8_t>(table));
  });
  return true;
}

[[maybe_unused]] void registerLookUp() {
  for (const DType dtype : {DType::Int8, DType::UInt8}) registry::registerOne<kernels::LookUp>(kName, dtype, lookUp);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(registerLookUp);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(registerLookUp)(); });
}  // namespace tenon::cpu
#endif
