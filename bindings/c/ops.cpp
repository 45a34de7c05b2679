#include <tenon/ops/activation.hpp>
#include <tenon/ops/arrange.hpp>
#include <tenon/ops/channel_norm.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/matmul.hpp>
#include <tenon/ops/normalize.hpp>
#include <tenon/ops/random.hpp>
#include <tenon/ops/reduce.hpp>
#include <tenon/ops/resample.hpp>
#include <tenon/ops/search.hpp>
#include <tenon/ops/sort.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

namespace {

AxisChoice choice(const int64_t* axes, size_t count) {
  return axes == nullptr && count == 0 ? AxisChoice() : dims(axes, count);
}

}  // namespace

#include "ops.inc"

tenon_status tenon_axpby(double alpha, const tenon_tensor* x, double beta, tenon_tensor* y) {
  return attempt([&] { axpby(alpha, of(x), beta, of(y)); });
}

tenon_status tenon_scatter_into(const tenon_tensor* x, const tenon_tensor* indices, const tenon_tensor* updates,
                                int32_t axis, tenon_tensor* out) {
  return attempt([&] { scatter(of(x), of(indices), of(updates), axis, of(out)); });
}

tenon_status tenon_scatter_add_into(const tenon_tensor* x, const tenon_tensor* indices, const tenon_tensor* updates,
                                    int32_t axis, tenon_tensor* out) {
  return attempt([&] { scatterAdd(of(x), of(indices), of(updates), axis, of(out)); });
}

tenon_status tenon_topk(const tenon_tensor* x, int64_t k, int32_t axis, bool largest, tenon_tensor** values,
                        tenon_tensor** indices) {
  return attempt([&] {
    const TopkResult best = topk(of(x), k, {axis, largest});
    giveAll({{required(values), best.values}, {required(indices), best.indices}});
  });
}

tenon_status tenon_einsum(const char* equation, const tenon_tensor* const* operands, size_t count,
                          tenon_tensor** result) {
  return give(result, [&] { return einsum(required(equation), tensors(operands, count)); });
}

tenon_status tenon_nonzero(const tenon_tensor* x, tenon_tensor** result) {
  return give(result, [&] { return nonzero(of(x)); });
}

tenon_status tenon_unique(const tenon_tensor* x, const int32_t* axis, tenon_tensor** values, tenon_tensor** indices,
                          tenon_tensor** inverse, tenon_tensor** counts) {
  return attempt([&] {
    const UniqueResult found = unique(of(x), axis != nullptr ? std::optional(*axis) : std::nullopt);
    giveAll({{values, found.values}, {indices, found.indices}, {inverse, found.inverse}, {counts, found.counts}});
  });
}

tenon_status tenon_nms(const tenon_tensor* boxes, const tenon_tensor* scores, double iou_threshold,
                       const double* score_threshold, int64_t max_count, tenon_tensor** result) {
  return give(result, [&] {
    NmsOptions options;
    if (score_threshold != nullptr) options.scoreThreshold = *score_threshold;
    if (max_count >= 0) options.maxCount = max_count;
    return nms(of(boxes), of(scores), iou_threshold, options);
  });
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
