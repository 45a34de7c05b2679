#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tenon/tenon.h>
#include <tenon/creation.hpp>
#include <tenon/error.hpp>
#include <tenon/ops/quantized_matrix.hpp>

struct tenon_tensor {
  tenon::Tensor value;
};

struct tenon_quantized_matrix {
  tenon::QuantizedMatrix value;
};

/// Between C's arguments and C++'s. A handle is a struct around a `value`.
namespace tenon::c {

TENON_API tenon_status noteCurrentException() noexcept;

template <class F>
tenon_status attempt(const F& f) noexcept try {
  f();
  return TENON_OK;
} catch (...) {
  return noteCurrentException();
}

template <class T>
T* required(T* pointer) {
  if (pointer == nullptr) throw ValueError("a required pointer is null");
  return pointer;
}

/// Hands what `make` gives to the caller, as a new handle.
template <class Handle, class Make>
tenon_status give(Handle** result, const Make& make) noexcept {
  return attempt([&] {
    required(result);
    *result = new Handle{make()};  // NOLINT(bugprone-unhandled-exception-at-new): `attempt` catches it.
  });
}

/// All or none. A null place is passed over, and an absent tensor becomes null.
inline void giveAll(std::initializer_list<std::pair<tenon_tensor**, std::optional<Tensor>>> results) {
  std::vector<std::unique_ptr<tenon_tensor>> handles;
  for (const auto& [place, tensor] : results)
    handles.push_back(tensor ? std::make_unique<tenon_tensor>(*tensor) : nullptr);
  for (auto handle = handles.begin(); const auto& [place, tensor] : results) {
    if (place != nullptr) *place = handle->release();
    ++handle;
  }
}

template <class Handle>
auto& of(Handle* handle) {
  return required(handle)->value;
}

inline std::optional<Tensor> optional(const tenon_tensor* handle) {
  return handle != nullptr ? std::optional(handle->value) : std::nullopt;
}

template <class T>
std::span<const T> list(const T* values, std::size_t count) {
  return {count > 0 ? required(values) : values, count};
}

inline std::vector<Tensor> tensors(const tenon_tensor* const* handles, std::size_t count) {
  std::vector<Tensor> result;
  for (const tenon_tensor* handle : list(handles, count)) result.push_back(of(handle));
  return result;
}

inline std::map<std::string, Tensor> byName(const std::string& op, const char* const* names,
                                            const tenon_tensor* const* handles, std::size_t count) {
  std::map<std::string, Tensor> all;
  for (const char* name : list(names, count)) {
    if (!all.emplace(required(name), of(required(handles)[all.size()])).second)
      throw ValueError(op + ": the name '" + name + "' occurs twice");
  }
  return all;
}

/// All or none.
inline void giveEach(std::span<const Tensor> results, tenon_tensor** places) {
  std::vector<std::unique_ptr<tenon_tensor>> handles;
  handles.reserve(results.size());
  for (const Tensor& result : results) handles.push_back(std::make_unique<tenon_tensor>(result));
  for (auto& handle : handles) *places++ = handle.release();
}

/// Handles, as the array of pointers that C takes. It frees those that are left in it.
struct Handles : std::vector<tenon_tensor*> {
  explicit Handles(std::size_t count) : vector(count) {}
  ~Handles() { std::ranges::for_each(*this, tenon_tensor_free); }
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
};

/// For what one of the application's functions has returned.
inline void throwUnlessOk(tenon_status status) {
  if (status != TENON_OK) throw Error(static_cast<ErrorCode>(status), tenon_last_error());
}

inline Dims dims(const std::int64_t* values, std::size_t count) {
  const auto all = list(values, std::min<std::size_t>(count, kMaxRank + 1));  // Dims refuses the one too many.
  return {all.begin(), all.end()};
}

template <class Enum>
Enum enumerator(std::int32_t value, Enum last) {
  if (value < 0 || value > static_cast<std::int32_t>(last)) {
    throw ValueError(std::to_string(value) + " is not one of the constants that its parameter takes");
  }
  return static_cast<Enum>(value);
}

inline DType dtypeOf(tenon_dtype dtype) { return enumerator(dtype, kAllDTypes.back()); }
inline std::optional<DType> dtypeUnlessSame(tenon_dtype dtype) {
  return dtype == TENON_SAME_DTYPE ? std::nullopt : std::optional(dtypeOf(dtype));
}
inline Device deviceNamed(const char* name) { return name != nullptr ? Device(name) : Device(); }
inline TensorOptions optionsOf(tenon_dtype dtype, const char* device) { return {dtypeOf(dtype), deviceNamed(device)}; }

inline void giveNames(const std::vector<const char*>& all, const char* const** names, std::size_t* count) {
  required(names);
  *required(count) = all.size();
  *names = all.data();
}

inline const char* nameOf(Device device) {
  return toString(device).data();  // NOLINT(bugprone-suspicious-stringview-data-usage): it views a whole std::string.
}

}  // namespace tenon::c
