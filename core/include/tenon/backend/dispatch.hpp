#pragma once

#include <array>
#include <string_view>
#include <tuple>

#include <tenon/backend/context.hpp>
#include <tenon/backend/watch.hpp>
#include <tenon/exact.hpp>

namespace tenon::detail {
/// False if any right kernel gives the same bits. Throws UnsupportedError if the backend has no exact mode.
[[nodiscard]] TENON_API bool needsExactKernel(std::string_view op, Device device, DType dtype);
}  // namespace tenon::detail

namespace tenon::backend {

/// The slot whose kernels take the place of `S`'s in exact mode.
template <registry::Slot S>
struct Exact {
  static constexpr auto kText = [] {
    constexpr std::string_view kPrefix = "exact ";
    std::array<char, kPrefix.size() + S::name.size() + 1> text{};
    S::name.copy(text.data() + kPrefix.copy(text.data(), kPrefix.size()), S::name.size());
    return text;
  }();
  static constexpr std::string_view name = kText.data();
  using Signature = typename S::Signature;
};

/// The kernels that serve `S` in this thread's mode.
template <registry::Slot S>
[[nodiscard]] const registry::Table& kernelsFor(Device device, DType dtype) {
  return isExact() && detail::needsExactKernel(S::name, device, dtype) ? registry::tableOf<Exact<S>>()
                                                                       : registry::tableOf<S>();
}

/// What happens when a backend has no kernel for an op, or its kernel declines.
enum class Otherwise {
  Compose,        ///< The caller, given false, makes the op of simpler ones.
  BaseOrCompose,  ///< The base backend's kernel runs or, failing that, the caller composes.
  BaseOrThrow,    ///< The base backend's kernel runs or, failing that, UnsupportedError is thrown.
};

[[noreturn]] TENON_API void throwNoKernel(std::string_view op, Device device, DType dtype);

/// The dispatch function. It is one for all the slots that have the same signature.
template <class... Parameters>
bool dispatchTo(std::string_view op, const registry::Table& (*kernelsIn)(Device, DType), Otherwise otherwise,
                DType dtype, Parameters... arguments) {
  Uses uses;
  (uses.add(arguments), ...);
  const Device device = uses.commonDevice(op);
  const registry::Table& kernels = kernelsIn(device, dtype);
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
    const auto& ordinary = [&]() -> const registry::Table& {  // Check mode finds the reference's kernel there.
      const ExactScope inexact(false);
      return kernelsIn(device, dtype);
    }();
    return detail::watch({op, dtype, backend, uses}, launch, saved, ordinary);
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
    return dispatchTo<Parameters...>(Kernel::name, kernelsFor<Kernel>, Fallback, dtype, arguments...);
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
