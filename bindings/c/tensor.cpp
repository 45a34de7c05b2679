#include <tenon/creation.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

tenon_status tenon_empty(const int64_t* shape, size_t rank, tenon_dtype dtype, const char* device,
                         tenon_tensor** result) {
  return give(result, [&] { return empty(dims(shape, rank), optionsOf(dtype, device)); });
}

tenon_status tenon_full(const int64_t* shape, size_t rank, double value, tenon_dtype dtype, const char* device,
                        tenon_tensor** result) {
  return give(result, [&] { return full(dims(shape, rank), value, optionsOf(dtype, device)); });
}

tenon_status tenon_zeros_like(const tenon_tensor* x, tenon_tensor** result) {
  return give(result, [&] { return zerosLike(of(x)); });
}

tenon_status tenon_ones_like(const tenon_tensor* x, tenon_tensor** result) {
  return give(result, [&] { return onesLike(of(x)); });
}

tenon_status tenon_arange(double start, double stop, double step, tenon_dtype dtype, const char* device,
                          tenon_tensor** result) {
  return give(result, [&] { return arange(start, stop, step, optionsOf(dtype, device)); });
}

tenon_status tenon_pinned(const int64_t* shape, size_t rank, tenon_dtype dtype, const char* device,
                          tenon_tensor** result) {
  return give(result, [&] { return Tensor::pinned(dims(shape, rank), dtypeOf(dtype), deviceNamed(device)); });
}

tenon_status tenon_wrap(void* data, const int64_t* shape, const int64_t* strides, size_t rank, tenon_dtype dtype,
                        const char* device, void (*deleter)(void*), void* context, tenon_tensor** result) {
  return attempt([&] {
    WrapOptions options;
    if (strides != nullptr) options.strides = dims(strides, rank);
    if (deleter != nullptr) options.deleter = [=] { deleter(context); };
    auto handle = std::make_unique<tenon_tensor>();  // First, so that nothing can fail once the memory is adopted.
    required(result);
    handle->value = Tensor::wrap(data, dims(shape, rank), dtypeOf(dtype), deviceNamed(device), options);
    *result = handle.release();
  });
}

void tenon_tensor_free(tenon_tensor* tensor) { delete tensor; }

tenon_status tenon_freeze(tenon_tensor* tensor) {
  return attempt([&] { of(tensor).freeze(); });
}

tenon_status tenon_describe(const tenon_tensor* tensor, tenon_tensor_info* info) {
  return attempt([&] {
    const Tensor& x = of(tensor);
    *required(info) = {static_cast<size_t>(x.rank()),       x.shape().begin(), x.strides().begin(), x.size(),
                       static_cast<tenon_dtype>(x.dtype()), nameOf(x.device())};
  });
}

tenon_status tenon_copy_cast(tenon_tensor* target, const tenon_tensor* source) {
  return attempt([&] { of(target).copyCast(of(source)); });
}

tenon_status tenon_copy_cast_from_host(tenon_tensor* target, const void* source, tenon_dtype dtype, int64_t count,
                                       int64_t offset) {
  return attempt([&] { of(target).copyCast(source, dtypeOf(dtype), count, offset); });
}

tenon_status tenon_copy_cast_to_host(const tenon_tensor* source, void* target, tenon_dtype dtype, int64_t count,
                                     int64_t offset) {
  return attempt([&] { of(source).copyCastTo(target, dtypeOf(dtype), count, offset); });
}

tenon_status tenon_to(const tenon_tensor* x, const char* device, tenon_dtype dtype, tenon_tensor** result) {
  return give(result, [&] {
    return of(x).to(device != nullptr ? Device(device) : of(x).device(),
                    dtypeUnlessSame(dtype).value_or(of(x).dtype()));
  });
}

tenon_status tenon_reshape(const tenon_tensor* x, const int64_t* shape, size_t rank, tenon_tensor** result) {
  return give(result, [&] { return of(x).reshape(dims(shape, rank)); });
}

tenon_status tenon_expand(const tenon_tensor* x, const int64_t* shape, size_t rank, tenon_tensor** result) {
  return give(result, [&] { return of(x).expand(dims(shape, rank)); });
}

tenon_status tenon_permute(const tenon_tensor* x, const int64_t* axes, size_t count, tenon_tensor** result) {
  return give(result, [&] { return of(x).permute(dims(axes, count)); });
}

tenon_status tenon_select(const tenon_tensor* x, int32_t axis, int64_t index, tenon_tensor** result) {
  return give(result, [&] { return of(x).select(axis, index); });
}

tenon_status tenon_slice(const tenon_tensor* x, int32_t axis, int64_t start, int64_t stop, int64_t step,
                         tenon_tensor** result) {
  return give(result, [&] { return of(x).slice(axis, {start, stop, step}); });
}
