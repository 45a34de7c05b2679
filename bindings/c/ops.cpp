#include <tenon/ops/arrange.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/matmul.hpp>
#include <tenon/ops/normalize.hpp>
#include <tenon/ops/random.hpp>
#include <tenon/ops/reduce.hpp>
#include <tenon/ops/sort.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

namespace {

AxisChoice choice(const int64_t* axes, size_t count) {
  return axes == nullptr && count == 0 ? AxisChoice() : dims(axes, count);
}

}  // namespace

#define TENON_REDUCTION(op)                                                                         \
  tenon_status tenon_##op(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, \
                          tenon_tensor** result) {                                                  \
    return give(result, [&] { return tenon::op(of(x), {choice(axes, count), keep_dims}); });        \
  }

TENON_REDUCTION(sum)
TENON_REDUCTION(prod)
TENON_REDUCTION(mean)
TENON_REDUCTION(min)
TENON_REDUCTION(max)
TENON_REDUCTION(logsumexp)
TENON_REDUCTION(any)
TENON_REDUCTION(all)

tenon_status tenon_var(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, double correction,
                       tenon_tensor** result) {
  return give(result, [&] { return tenon::var(of(x), {choice(axes, count), keep_dims, correction}); });
}

tenon_status tenon_std(const tenon_tensor* x, const int64_t* axes, size_t count, bool keep_dims, double correction,
                       tenon_tensor** result) {
  return give(result, [&] { return tenon::std(of(x), {choice(axes, count), keep_dims, correction}); });
}

tenon_status tenon_argmin(const tenon_tensor* x, int32_t axis, bool keep_dims, tenon_tensor** result) {
  return give(result, [&] { return argmin(of(x), {axis, keep_dims}); });
}

tenon_status tenon_argmax(const tenon_tensor* x, int32_t axis, bool keep_dims, tenon_tensor** result) {
  return give(result, [&] { return argmax(of(x), {axis, keep_dims}); });
}

tenon_status tenon_cumulative_sum(const tenon_tensor* x, int32_t axis, tenon_tensor** result) {
  return give(result, [&] { return cumulativeSum(of(x), axis); });
}

tenon_status tenon_softmax(const tenon_tensor* x, int32_t axis, tenon_tensor** result) {
  return give(result, [&] { return softmax(of(x), axis); });
}

tenon_status tenon_log_softmax(const tenon_tensor* x, int32_t axis, tenon_tensor** result) {
  return give(result, [&] { return logSoftmax(of(x), axis); });
}

tenon_status tenon_sort(const tenon_tensor* x, int32_t axis, bool descending, tenon_tensor** result) {
  return give(result, [&] { return sort(of(x), {axis, descending}); });
}

tenon_status tenon_argsort(const tenon_tensor* x, int32_t axis, bool descending, tenon_tensor** result) {
  return give(result, [&] { return argsort(of(x), {axis, descending}); });
}

tenon_status tenon_topk(const tenon_tensor* x, int64_t k, int32_t axis, bool largest, tenon_tensor** values,
                        tenon_tensor** indices) {
  return attempt([&] {
    const TopkResult best = topk(of(x), k, {axis, largest});
    giveAll({{required(values), best.values}, {required(indices), best.indices}});
  });
}

tenon_status tenon_take(const tenon_tensor* x, const tenon_tensor* indices, int32_t axis, tenon_tensor** result) {
  return give(result, [&] { return take(of(x), of(indices), axis); });
}

tenon_status tenon_take_along_axis(const tenon_tensor* x, const tenon_tensor* indices, int32_t axis,
                                   tenon_tensor** result) {
  return give(result, [&] { return takeAlongAxis(of(x), of(indices), axis); });
}

tenon_status tenon_scatter(const tenon_tensor* x, const tenon_tensor* indices, const tenon_tensor* updates,
                           int32_t axis, tenon_tensor** result) {
  return give(result, [&] { return scatter(of(x), of(indices), of(updates), axis); });
}

tenon_status tenon_scatter_add(const tenon_tensor* x, const tenon_tensor* indices, const tenon_tensor* updates,
                               int32_t axis, tenon_tensor** result) {
  return give(result, [&] { return scatterAdd(of(x), of(indices), of(updates), axis); });
}

tenon_status tenon_concat(const tenon_tensor* const* parts, size_t count, int32_t axis, tenon_tensor** result) {
  return give(result, [&] { return concat(tensors(parts, count), axis); });
}

tenon_status tenon_stack(const tenon_tensor* const* parts, size_t count, int32_t axis, tenon_tensor** result) {
  return give(result, [&] { return stack(tensors(parts, count), axis); });
}

tenon_status tenon_matmul(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result) {
  return give(result, [&] { return matmul(of(a), of(b)); });
}

tenon_status tenon_tile(const tenon_tensor* x, const int64_t* repeats, size_t count, tenon_tensor** result) {
  return give(result, [&] { return tile(of(x), dims(repeats, count)); });
}

tenon_status tenon_tril(const tenon_tensor* x, int64_t diagonal, tenon_tensor** result) {
  return give(result, [&] { return tril(of(x), diagonal); });
}

tenon_status tenon_triu(const tenon_tensor* x, int64_t diagonal, tenon_tensor** result) {
  return give(result, [&] { return triu(of(x), diagonal); });
}

tenon_status tenon_pad(const tenon_tensor* x, const int64_t* before, const int64_t* after, size_t count,
                       tenon_pad_mode mode, double value, tenon_tensor** result) {
  return give(result, [&] {
    std::vector<PadWidth> widths;
    for (const int64_t first : dims(before, count)) widths.push_back({first, required(after)[widths.size()]});
    return pad(of(x), widths, {enumerator(mode, PadMode::Edge), value});
  });
}

struct tenon_generator {
  Generator value;
};

tenon_status tenon_generator_create(uint64_t seed, uint64_t position, tenon_generator** result) {
  return give(result, [&] { return Generator(seed, position); });
}

void tenon_generator_free(tenon_generator* generator) { delete generator; }

tenon_status tenon_generator_position(const tenon_generator* generator, uint64_t* position) {
  return attempt([&] { *required(position) = of(generator).position(); });
}

tenon_status tenon_uniform(tenon_generator* generator, const int64_t* shape, size_t rank, double low, double high,
                           tenon_dtype dtype, const char* device, tenon_tensor** result) {
  return give(result, [&] { return of(generator).uniform(dims(shape, rank), low, high, optionsOf(dtype, device)); });
}

tenon_status tenon_normal(tenon_generator* generator, const int64_t* shape, size_t rank, double mean, double deviation,
                          tenon_dtype dtype, const char* device, tenon_tensor** result) {
  return give(result,
              [&] { return of(generator).normal(dims(shape, rank), mean, deviation, optionsOf(dtype, device)); });
}

tenon_status tenon_integers(tenon_generator* generator, const int64_t* shape, size_t rank, int64_t low, int64_t high,
                            tenon_dtype dtype, const char* device, tenon_tensor** result) {
  return give(result, [&] { return of(generator).integers(dims(shape, rank), low, high, optionsOf(dtype, device)); });
}
