#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#define SPV_ENABLE_UTILITY_CODE
#include <spirv/unified1/spirv.hpp11>

#include "runtime/shader.hpp"

// Reading and writing the instructions of a module that was compiled along with Tenon.
namespace tenon::vulkan {

using Words = std::vector<std::uint32_t>;

inline constexpr std::size_t kHeaderWords = 5;
inline constexpr std::size_t kBoundWord = 3;  ///< Every id is below this word of the header.

/// Calls `f(op, instruction)`. An instruction's operands start at 1.
template <class F>
void forEachInstruction(Code module, const F& f) {
  for (Code rest = module.subspan(kHeaderWords); !rest.empty(); rest = rest.subspan(rest[0] >> spv::WordCountShift))
    f(static_cast<spv::Op>(rest[0] & spv::OpCodeMask), rest.first(rest[0] >> spv::WordCountShift));
}

inline void append(Words& words, Code more) { words.insert(words.end(), more.begin(), more.end()); }

inline void append(Words& words, spv::Op op, const Words& operands) {
  words.push_back(static_cast<std::uint32_t>(operands.size() + 1) << spv::WordCountShift |
                  static_cast<std::uint32_t>(op));
  append(words, operands);
}

}  // namespace tenon::vulkan
