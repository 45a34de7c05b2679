#include <tenon/kernels/grid_sample.hpp>

#include "kernels/elements.hpp"

namespace tenon::reference {
namespace {

/// Places are found in the grid's own precision `A`, so that every backend picks the same neighbours.
template <class A>
bool gridSample(Context& /*context*/, Tensor& out, const Tensor& x, const Tensor& grid,
                const GridSampleOptions& options) {
  if (backend::isDryRun()) return true;
  const kernels::GridSampler<A> sampler(x, options);
  const backend::Loop<3> places{
      out.shape(),
      {{out.strides(), {x.strides()[0], x.strides()[1], 0}, {grid.size() / grid.size(0), 0, grid.size(2)}}}};
  places.forEach([&, results = Elements(out), values = Elements(x)](const auto& at) {
    double total = 0;
    sampler.forEachTap(backend::data<A>(grid) + at[2],
                       [&](std::int64_t offset, double weight) { total += weight * values.get(at[1] + offset); });
    results.set(at[0], total);
  });
  return true;
}

const backend::Startup gridSampleStartup([] {
  kernels::registerEach<kernels::GridSample, Domain::Floats>(
      kName, []<class T>() { return gridSample<kernels::Accumulator<T>>; });
});

}  // namespace
}  // namespace tenon::reference
