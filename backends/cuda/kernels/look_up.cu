#include <tenon/kernels/integer.hpp>

#include "primitives/launch.cuh"

namespace tenon::cuda {
namespace {

struct LookUpCode {
  __device__ void operator()(std::int64_t i) const { out[i] = __ldg(table + codes[i]); }

  std::uint8_t* out;
  const std::uint8_t* codes;
  const std::uint8_t* table;
};

bool lookUp(Context& context, Tensor& out, const Tensor& codes, const Tensor& table) {
  launchEach(streamOf(context), out.size(),
             LookUpCode{backend::data<std::uint8_t>(out), backend::data<std::uint8_t>(codes),
                        backend::data<std::uint8_t>(table)});
  return true;
}

const Registrar<kernels::LookUp> registrar(kName, {DType::Int8, DType::UInt8}, lookUp);

}  // namespace
}  // namespace tenon::cuda
