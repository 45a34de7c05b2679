// These unpack the weight, so that check mode can judge another backend's packed kernels by the plain ones.

#include <tenon/kernels/packed.hpp>

#include "kernels/elements.hpp"

namespace tenon::reference {
namespace {

using kernels::PackedWeight;

bool packedLinear(Context& /*context*/, Tensor& out, const Tensor& a, const Tensor& panels,
                  const kernels::Epilogue& epilogue) {
  const Tensor b = PackedWeight(panels, {out.size(2), a.size(2)}, out.dtype()).unpacked().transpose().unsqueeze(0);
  return backend::dispatch<kernels::Linear>(out.dtype(), out, a, b, epilogue);
}

bool packedConv(Context& /*context*/, Tensor& out, const Tensor& x, const Tensor& panels,
                const kernels::Windows& windows, std::int64_t groups, const kernels::Epilogue& epilogue) {
  Shape shape = windows.kernel;
  shape.insert(0, x.size(1));
  shape.insert(0, out.size(1));
  return backend::dispatch<kernels::Conv>(out.dtype(), out, x, PackedWeight(panels, shape, out.dtype()).unpacked(),
                                          windows, groups, epilogue);
}

const Registrar<kernels::PackedLinear> packedLinearRegistrar(kName, dtypesOf(Domain::Floats), packedLinear);
const Registrar<kernels::PackedConv> packedConvRegistrar(kName, dtypesOf(Domain::Floats), packedConv);

}  // namespace
}  // namespace tenon::reference
