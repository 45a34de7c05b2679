#include <tenon/access.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/recorder.hpp"
#include "core/touch.hpp"

namespace tenon::detail {
UntypedAccess::UntypedAccess(const Tensor& tensor, DType expected, bool writes)
    : tensor_(tensor), stream_(Stream::current(tensor.device())), writes_(writes) {
  refuseWhileRecording("Access", "it hands out a pointer");
  if (tensor.dtype() != expected) fail<DTypeError>("Access", "the tensor is {}, not {}", tensor.dtype(), expected);
  if (writes) requireWritable("Access", tensor);
  touch(tensor_, writes);
  data_ = backend::data(tensor);
}

UntypedAccess::~UntypedAccess() {
  if (stateOf(stream_) == nullptr) return;
  try {
    const StreamScope scope(stream_);
    touch(tensor_, writes_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed device says so at its next use.
  }
}

}  // namespace tenon::detail
