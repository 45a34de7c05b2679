#include "kernels/matmul_float32.hpp"

#include <tenon/backend/frozen.hpp>
#include <tenon/kernels/packed.hpp>

#include "kernels/matmul_few_rows.hpp"
#include "primitives/gemm.hpp"
#include "vendor/onednn_matmul.hpp"

namespace tenon::cpu {
namespace {

/// The panels that a frozen matrix keeps beside itself, if that pays.
std::optional<Tensor> keptPanels(Context& context, const Tensor& b) {
  // Row-major weights that fit the cache gain too little to be kept twice.
  const bool liesWell = b.strides()[2] == 1 && b.size() <= 1 << 18;
  if (!backend::isFrozen(b) || b.size(0) > 1 || liesWell || b.size(2) < 256) return std::nullopt;
  return context.read(backend::packedLayout(b, {}, [&] {
    auto weight = kernels::PackedWeight::make({b.size(2), b.size(1)}, b.dtype(), b.device()).value();
    weight.copyCast(b[0].transpose());
    return weight.panels();
  }));
}

const Registrar<kernels::Linear> float32Registrar(kName, {DType::Float32}, multiplyFloat32);

}  // namespace

bool multiplyFloat32(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                     const kernels::Epilogue& epilogue) {
  if (multiplyFewRows(out, a, b, epilogue)) return true;
#ifdef TENON_HAS_ONEDNN
  if (suitsBlas(out, a, b)) {
    const bool isPlain = !epilogue.bias && !epilogue.residual && epilogue.activation == Activation::None;
    if (isPlain) multiplyByBlas(context, out, a, b);
    return isPlain;
  }
#endif
  if (backend::isDryRun()) return true;
  const std::optional<Tensor> panels = keptPanels(context, b);
  multiply({backend::data<float>(out), out.size(0), out.size(1), out.size(2), MatrixRows(a), panels ? *panels : b,
            panels.has_value(), epilogue});
  return true;
}

}  // namespace tenon::cpu
