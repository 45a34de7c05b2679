#include <tenon/kernels/domain.hpp>
#include <tenon/kernels/sort.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {
namespace {

bool sortRows(Context& context, Tensor& indices, const Tensor& x, bool descending) {
  const std::int64_t length = x.size(1);
  std::array<std::pair<Address, Address>, 2> buffers;  // Keys and places, which the passes write in turn.
  for (int i = 0; i < 2 && length > std::int64_t{shaders::kFirstRun} << i; ++i)
    buffers.at(i) = {context.temporary(x.shape(), DType::UInt64), context.temporary(x.shape(), DType::UInt32)};

  std::pair<Address, Address> from(x, {});
  for (std::int64_t run = shaders::kFirstRun, pass = 0; pass == 0 || run / 2 < length; run *= 2, ++pass) {
    const auto to = run >= length ? std::pair<Address, Address>({}, indices) : buffers.at(pass % 2);
    launch(context, gridOver(context, x.size()), shaders::Sort{pass == 0 ? x.dtype() : DType::UInt64, pass == 0},
           {from.first, from.second, to.first, to.second, descending ? ~std::uint64_t{0} : 0, x.size(), run,
            indices.size(1), length});
    from = to;
  }
  return true;
}

const Registrar<kernels::Argsort> argsortRegistrar(kName, dtypesOf(kernels::Domain::All), sortRows);

}  // namespace
}  // namespace tenon::vulkan
