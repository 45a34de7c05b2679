#pragma once

// Opt-in: lets an application run its own CUDA and cuDNN calls on Tenon's tensors and streams.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/access.hpp>
#include <tenon/backend/dispatch.hpp>
#include <tenon/error.hpp>
#include <tenon/stream.hpp>

// What cudaStream_t, cudnnHandle_t and cudnnTensorDescriptor_t point to.
struct CUstream_st;
struct cudnnContext;
struct cudnnTensorStruct;

namespace tenon::detail {

/// The slot through which this header reaches the module.
struct CudaInterop {
  static constexpr std::string_view name = "cudaInterop";
  using Signature = const CudaInterop&();

  std::unique_ptr<backend::Queue> (*borrowStream)(int device, CUstream_st* stream);
  CUstream_st* (*stream)(backend::Context&);
  cudnnContext* (*cudnn)(backend::Context&);
  std::shared_ptr<cudnnTensorStruct> (*descriptor)(backend::Context&, const Tensor&);

  static const CudaInterop& of(Device device) {
    auto* const get = registry::find<CudaInterop>(backend::backendId(device));
    if (get == nullptr) throw DeviceError("tenon::cuda: " + std::string(toString(device)) + " is not a CUDA device");
    return get();
  }
};

}  // namespace tenon::detail

namespace tenon::cuda {

/// A Stream that queues its work on the application's own, which must belong to `device` and outlive the result.
[[nodiscard]] inline Stream borrowStream(Device device, CUstream_st* stream) {
  return {device, detail::CudaInterop::of(device).borrowStream(device.index(), stream)};
}

/// One op of the application's own. While it lives, the device is current, and this thread has the current stream
/// and its cuDNN handle to itself. Queue the work on `stream()`: Tenon orders it with the tensors' other uses.
/// What it returns is valid until it ends.
class Op {
 public:
  explicit Op(Device device) : interop_(detail::CudaInterop::of(device)), context_(device, none_) {}

  [[nodiscard]] CUstream_st* stream() { return interop_.stream(context_); }

  /// Already set to `stream()`.
  [[nodiscard]] cudnnContext* cudnn() { return interop_.cudnn(context_); }

  /// The device address of the first element.
  [[nodiscard]] const void* read(const Tensor& tensor) {
    requireOnDevice(tensor);
    return backend::data(context_.read(tensor));
  }
  [[nodiscard]] void* write(const Tensor& tensor) {
    requireOnDevice(tensor);
    const Access<void> writable(tensor);
    return backend::data(context_.write(tensor));
  }

  /// The view as it is now, with leading extents of 1 up to rank 4. Throws UnsupportedError if cuDNN cannot describe
  /// it: for its dtype, no elements, a rank above 8, a span of 2^31 elements, or a stride that is not positive.
  [[nodiscard]] cudnnTensorStruct* descriptor(const Tensor& tensor) {
    return descriptors_.emplace_back(interop_.descriptor(context_, tensor)).get();
  }

 private:
  void requireOnDevice(const Tensor& tensor) const {
    if (tensor.device() != context_.device()) {
      throw DeviceError("tenon::cuda: the op is on " + std::string(toString(context_.device())) +
                        " but the tensor is on " + std::string(toString(tensor.device())));
    }
  }

  const detail::CudaInterop& interop_;
  backend::Uses none_;
  backend::Context context_;
  std::vector<std::shared_ptr<cudnnTensorStruct>> descriptors_;
};

}  // namespace tenon::cuda
