// Products of float32 and of 16-bit floats.

#include <tenon/backend/frozen.hpp>
#include <tenon/kernels/packed.hpp>

#include "backend.hpp"
#include "kernels/matmul_few_rows.hpp"
#include "primitives/gemm.hpp"
#include "primitives/gemm_amx.hpp"
#include "primitives/gemm_tile.hpp"

namespace tenon::cpu {
namespace {

/// Panels, if they pay: those that a frozen matrix keeps beside itself, or ones for this call if many blocks of rows
/// would each copy it. Otherwise the matrices themselves.
Tensor rightOperand(Context& context, const Tensor& given, std::int64_t rows) {
  Tensor b = given.strides()[0] == 0 ? given.slice(0, {.stop = 1}) : given;
  const bool isRowMajor = b.strides()[2] == 1;
  // Row-major weights that fit the cache gain too little to be kept twice.
  if (backend::isFrozen(b) && b.size(0) == 1 && b.size(2) >= 256 && !(isRowMajor && b.size() <= 1 << 18)) {
    if (backend::isDryRun()) return b;
    return context.read(backend::packedLayout(b, {}, [&] {
      Tensor panels(panelsShapeFor(b.shape()), b.dtype(), b.device());
      packPanels(context.write(panels), b);
      return panels;
    }));
  }
  const bool isOnePanel =
      isRowMajor && b.strides()[1] <= gemmKernels().panelWidth && b.size(2) % gemmKernels().lanes == 0;
  if (rows * (given.size(0) / b.size(0)) <= 3 * kMaxBlockRows || isOnePanel) return b;
  const Tensor& panels = context.temporary(panelsShapeFor(b.shape()), b.dtype());
  if (!backend::isDryRun()) packPanels(panels, b);
  return panels;
}

bool linear(Context& context, Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue) {
  if (isExact() && !kernels::exact::isPlain(epilogue)) return false;
  if (!isExact() && multiplyFewRows(out, a, b, epilogue)) return true;
  const Tensor right = rightOperand(context, b, out.size(1));
  if (!backend::isDryRun()) multiply({out.unsqueeze(1), MatrixRows(a), right, epilogue});
  return true;
}

bool floatMatmul(Context& context, Tensor& out, const Tensor& a, const Tensor& b) {
  return linear(context, out, a, b, {});
}

bool packedLinear(Context& /*context*/, Tensor& out, const Tensor& a, const Tensor& panels,
                  const kernels::Epilogue& epilogue) {
  if (isExact() && !kernels::exact::isPlain(epilogue)) return false;
  if (!backend::isDryRun()) multiply({out.unsqueeze(1), MatrixRows(a), panels.unsqueeze(0), epilogue});
  return true;
}

kernels::PanelFormat describePanels(DType weights) {
  return {gemmKernels().panelWidth, mayUseAmx(weights) ? DType::BFloat16 : weights};
}

const Registrar<kernels::Matmul> matmulRegistrar(kName, kGemmDTypes, floatMatmul);
const Registrar<kernels::Linear> linearRegistrar(kName, kGemmDTypes, linear);
const Registrar<kernels::PackedLinear> packedLinearRegistrar(kName, kGemmDTypes, packedLinear);
const Registrar<backend::Exact<kernels::Matmul>> exactMatmulRegistrar(kName, kGemmDTypes, floatMatmul);
const Registrar<backend::Exact<kernels::Linear>> exactLinearRegistrar(kName, kGemmDTypes, linear);
const Registrar<backend::Exact<kernels::PackedLinear>> exactPackedLinearRegistrar(kName, kGemmDTypes, packedLinear);
const Registrar<kernels::DescribePanels> panelsRegistrar(kName, kGemmDTypes, describePanels);

}  // namespace
}  // namespace tenon::cpu
