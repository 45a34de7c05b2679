#include <tenon/kernels/reduce.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {
namespace {

struct Fold {
  std::uint32_t op;
  DType working;
  Address centers;
  double divisor;
};

/// Queues one pass over `x`, and those that its partial results need. `indices` come with those of argmin and argmax.
void foldInPasses(Context& context, const Fold& fold, const Tensor& out, const Tensor& x, bool isFirst,
                  Address indices) {
  const std::int64_t outer = x.size(0);
  const std::int64_t inner = x.size(2);
  const bool packsCount = inner == 1;
  const bool widensEasily = arithmeticOf(x.dtype()) == arithmeticOf(fold.working) && !kernels::isFloat8(x.dtype());
  const std::int64_t width =
      x.size() < 1 << 14 || !widensEasily ? 1 : packetWidth(x.dtype(), {packsCount ? x.size(1) : inner}, {x});
  const std::int64_t steps = x.size(1) / (packsCount ? width : 1);
  const std::int64_t columns = packsCount ? 1 : inner / width;

  const std::int64_t threads = usualThreads(context);
  const std::int64_t across = std::min<std::int64_t>(ceilPowerOfTwo(columns), 32);
  const std::int64_t down = std::min(ceilPowerOfTwo(ceilDiv(steps, 16)), threads / across);
  const std::int64_t blocks = ceilDiv(columns, across);
  // A thread's run stays short, for the sake of its rounding, and shorter if the device would not be full.
  const bool isFull = outer * steps * columns >= limitsOf(context).cores * 2048 * 64;
  const std::int64_t chunk = down * (isFull ? 64 : 16);
  const std::int64_t chunks = ceilDiv(steps, chunk);
  const std::int64_t teams = outer * chunks * blocks;

  const bool isLast = chunks == 1;
  const bool hasIndex = fold.op == shaders::kArgMin || fold.op == shaders::kArgMax;
  const Tensor results = isLast ? out : context.temporary({outer, chunks, inner}, fold.working);
  const Address resultIndices = hasIndex && !isLast ? context.temporary(results.shape(), DType::Int64) : Address();
  launch(context, {ceilDiv(teams, threads / (across * down)), threads},
         shaders::Reduce{.op = fold.op,
                         .from = x.dtype(),
                         .to = results.dtype(),
                         .isUnsigned = fold.working == DType::UInt64,
                         .isFirst = isFirst,
                         .isLast = isLast,
                         .width = width,
                         .packsCount = packsCount && width > 1},
         {.results = results,
          .resultIndices = resultIndices,
          .x = x,
          .indices = indices,
          .centers = fold.centers,
          .divisor = fold.working == DType::Float64 ? detail::bitsOf(fold.divisor)
                                                    : detail::bitsOf(static_cast<float>(fold.divisor)),
          .steps = steps,
          .columns = columns,
          .chunk = chunk,
          .teams = teams,
          .across = across,
          .down = down,
          .columnBlocks = blocks,
          .chunks = chunks},
         arithmeticOf(fold.working));
  if (!isLast) foldInPasses(context, fold, out, results, false, resultIndices);
}

template <class Op, class... Ops>
constexpr std::uint32_t positionIn(kernels::TypeList<Ops...> /*list*/) {
  constexpr std::array kMatches{std::is_same_v<Op, Ops>...};
  return std::ranges::find(kMatches, true) - kMatches.begin();
}

static_assert(positionIn<kernels::All>(kernels::Reductions{}) == shaders::kAll);

template <class Op, class T>
bool reduce(Context& context, Tensor& out, const Tensor& x, const std::optional<Tensor>& centers, double divisor) {
  requireArithmetic(context, Op::name, kDTypeOf<T>);
  foldInPasses(context, {positionIn<Op>(kernels::Reductions{}), kDTypeOf<T>, centers, divisor}, out, x, true, {});
  return true;
}

bool cumsum(Context& context, Tensor& out, const Tensor& x) {
  requireArithmetic(context, kernels::Cumsum::name, x.dtype());
  const DType working = x.dtype() == DType::Float64 ? x.dtype() : isFloat(x.dtype()) ? DType::Float32 : DType::Int64;
  const Shape totals{x.size(0), ceilDiv(x.size(1), shaders::kCumsumChunk), x.size(2)};
  const auto pass = [&](const Tensor& results, bool writesTotals, Address carries) {
    launch(context, gridOver(context, totals.product()),
           shaders::Cumsum{.to = results.dtype(), .from = x.dtype(), .writesTotals = writesTotals},
           {results, x, carries, x.size(1), totals.product(), totals[2], totals[1]}, arithmeticOf(working));
  };
  Address carries;
  if (totals[1] > 1) {
    Tensor& sums = context.temporary(totals, working);
    pass(sums, true, {});
    cumsum(context, sums, sums);
    carries = sums;
  }
  pass(out, false, carries);
  return true;
}

const backend::Startup reduceStartup([] {
  kernels::registerEach<kernels::Reductions>(kName,
                                             []<class Op, class T>() { return reduce<Op, kernels::Accumulator<T>>; });
});
const Registrar<kernels::Cumsum> cumsumRegistrar(kName, dtypesOf(kernels::Domain::All), cumsum);

}  // namespace
}  // namespace tenon::vulkan
