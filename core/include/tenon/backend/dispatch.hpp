#pragma once

#include <string_view>
#include <tuple>

#include <tenon/backend/context.hpp>
#include <tenon/backend/watch.hpp>

namespace tenon::backend {

/// What happens when a backend has no kernel for an op, or its kernel declines.
enum class Otherwise {
  Compose,        ///< The caller, given false, makes the op of simpler ones.
  BaseOrCompose,  ///< The base backend's kernel runs or, failing that, the caller composes.
  BaseOrThrow,    ///< The base backend's kernel runs or, failing that, UnsupportedError is thrown.
};

[[noreturn]] TENON_API void throwNoKernel(std::string_view op, Device device, DType dtype);

/// The dispatch function. It is one for all the slots that have the same signature.
template <class... Parameters>
bool dispatchTo(std::string_view op, const registry::Table& kernels, Otherwise otherwise, DType dtype,
                Parameters... arguments) {
  Uses uses;
  (uses.add(arguments), ...);
  const Device device = uses.commonDevice(op);
  using Signature = bool(Context&, Parameters...);
  const auto run = [&](registry::BackendId backend) {
    auto* const kernel = registry::at<Signature>(kernels, backend, dtype);
    if (kernel == nullptr) return false;
    const auto launch = [&] {
      Context context(device, uses);
      return kernel(context, arguments...);
    };
    if (!detail::isWatching()) [[likely]] {
      return launch();
    }
    detail::SavedCallOf<Signature> saved(kernel, arguments...);
    return detail::watch({op, dtype, backend, uses}, launch, saved, kernels);
  };

  if (run(backendId(device))) return true;
  const registry::BackendId base = baseBackendId(device);
  if (otherwise != Otherwise::Compose && base != backendId(device) && run(base)) return true;
  if (otherwise == Otherwise::BaseOrThrow) throwNoKernel(op, device, dtype);
  if (detail::isWatching()) detail::watchComposed({op, dtype, backendId(device), uses});
  return false;
}

template <registry::Slot Kernel, Otherwise Fallback, class Signature = typename Kernel::Signature>
struct Dispatch;

template <registry::Slot Kernel, Otherwise Fallback, class... Parameters>
struct Dispatch<Kernel, Fallback, bool(Context&, Parameters...)> {
  bool operator()(DType dtype, Parameters... arguments) const {
    return dispatchTo<Parameters...>(Kernel::name, registry::tableOf<Kernel>(), Fallback, dtype, arguments...);
  }
};

/// `dispatch<Matmul>(dtype, out, a, b)` runs the kernel that the operands' backend has registered for `dtype`.
/// A kernel returns false to decline, before it has written anything.
template <registry::Slot Kernel>
inline constexpr Dispatch<Kernel, Otherwise::BaseOrThrow> dispatch{};

/// The same, for an op that has a composition: false if no kernel ran.
template <registry::Slot Kernel, Otherwise Fallback = Otherwise::Compose>
inline constexpr Dispatch<Kernel, Fallback> tryDispatch{};

}  // namespace tenon::backend
