#pragma once

#include <memory>
#include <ranges>
#include <span>
#include <tuple>
#include <type_traits>
#include <vector>

#include <tenon/backend/context.hpp>

namespace tenon::detail {

/// A kernel with copies of its arguments, to be run again on other tensors: by check mode, and by `compile`.
class SavedCall {
 public:
  SavedCall() = default;
  virtual ~SavedCall() = default;
  SavedCall(const SavedCall&) = delete;
  SavedCall& operator=(const SavedCall&) = delete;

  /// The copies' tensors, in the call's order.
  backend::Uses uses;
  registry::Function kernel = nullptr;

  virtual bool run(backend::Context& context) = 0;

  /// Null if an argument points to something that need not outlive the call.
  [[nodiscard]] virtual std::unique_ptr<SavedCall> clone() = 0;

  /// Puts `replacement(tensor)` in the place of each tensor.
  template <class F>
  void replaceTensors(const F& replacement) {
    // The tensors are this object's own, and not const.
    for (const auto& use : uses) *const_cast<Tensor*>(use.tensor) = replacement(*use.tensor);
  }
};

/// Operands only refer to their tensors.
struct OwnedOperands {
  OwnedOperands(std::span<const Operand> given) : tensors(given.size()), operands(given.begin(), given.end()) {
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i].isTensor()) operands[i] = tensors[i] = given[i].tensor();
    }
  }
  operator std::span<const Operand>() const { return operands; }

  std::vector<Tensor> tensors;
  std::vector<Operand> operands;
};

template <class Signature>
class SavedCallOf;

template <class... Parameters>
class SavedCallOf<bool(backend::Context&, Parameters...)> final : public SavedCall {
  template <class P>
  using Copy = std::conditional_t<std::is_same_v<P, std::span<const Operand>>, OwnedOperands, std::remove_cvref_t<P>>;

  /// A `const char*` is taken to be a literal.
  template <class T>
  static constexpr bool kBorrows = (std::is_pointer_v<T> && !std::is_same_v<T, const char*>) || std::ranges::view<T>;

 public:
  using Kernel = bool(backend::Context&, Parameters...);

  [[gnu::cold, gnu::noinline]] SavedCallOf(Kernel* function, Parameters... given) : arguments(given...) {
    kernel = reinterpret_cast<registry::Function>(function);
    std::apply([this](auto&... copies) { (uses.add(static_cast<Parameters>(copies)), ...); }, arguments);
  }

  bool run(backend::Context& context) override {
    return std::apply([&](auto&... copies) { return reinterpret_cast<Kernel*>(kernel)(context, copies...); },
                      arguments);
  }

  [[nodiscard]] std::unique_ptr<SavedCall> clone() override {
    if ((kBorrows<Copy<Parameters>> || ...)) return nullptr;
    return std::apply(
        [this](auto&... copies) { return std::make_unique<SavedCallOf>(reinterpret_cast<Kernel*>(kernel), copies...); },
        arguments);
  }

  std::tuple<Copy<Parameters>...> arguments;
};

}  // namespace tenon::detail
