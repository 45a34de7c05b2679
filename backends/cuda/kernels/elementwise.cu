#include "kernels/elementwise.cuh"

namespace tenon::cuda {
namespace {

const backend::Startup startup([] {
  kernels::registerEach<kernels::ElementwiseOps>(kName, []<class Op, class T>() { return map<Op, T>; });
});

}  // namespace
}  // namespace tenon::cuda
