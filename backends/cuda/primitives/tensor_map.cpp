#include "primitives/tensor_map.hpp"

#include <array>

#include "runtime/driver.hpp"

namespace tenon::cuda {

CUtensorMap mapSlabs(const void* data, std::int64_t width, std::initializer_list<MapAxis> axes) {
  static const auto kEncode = driverFunction<PFN_cuTensorMapEncodeTiled_v12000>("cuTensorMapEncodeTiled");
  std::array<cuuint64_t, 5> extents{static_cast<cuuint64_t>(width)};
  std::array<cuuint64_t, 4> byteStrides{};
  std::array<cuuint32_t, 5> box{64};
  constexpr std::array<cuuint32_t, 5> kSteps{1, 1, 1, 1, 1};
  cuuint32_t rank = 1;
  for (const MapAxis& axis : axes) {
    byteStrides.at(rank - 1) = axis.extent > 1 ? 2 * axis.stride : 16;
    extents.at(rank) = axis.extent;
    box.at(rank++) = axis.box;
  }
  CUtensorMap map{};
  checkDriver(kEncode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, rank, const_cast<void*>(data), extents.data(),
                      byteStrides.data(), box.data(), kSteps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                      CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

}  // namespace tenon::cuda
