#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "runtime/spirv.hpp"

namespace tenon::vulkan {

/// Makes shaders of the functions of elementwise.comp, so that fusing ops needs no compiler but the driver's. That
/// inlines the calls, and folds their constant arguments.
class Linker {
 public:
  explicit Linker(Code library);

  /// Adds a call of the function of that name to a list of them.
  void call(Words& calls, std::string_view function, std::initializer_list<Uint> arguments) const;

  /// A module whose `program` makes those calls, without the functions that it does not reach.
  [[nodiscard]] Words link(Code calls) const;

 private:
  struct Function {
    Words body;
    Words decorations;
    Words callees;
  };

  Words preamble_;  // Up to the decorations, with those that are no function's own.
  Words globals_;
  std::map<std::uint32_t, Function> functions_;
  std::map<std::string, std::uint32_t, std::less<>> ids_;
  std::uint32_t uintType_ = 0;
};

}  // namespace tenon::vulkan
