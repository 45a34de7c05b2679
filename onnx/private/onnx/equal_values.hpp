#pragma once

#include <string>
#include <unordered_map>

#include "onnx/length_rules.hpp"

namespace tenon::onnx {

/// Finds the light values that are equal at every length. Each layer of a decoder cuts the mask to the length of its
/// own cache, and the host need do that only once.
class EqualValues {
 public:
  /// The first value that is equal to it.
  [[nodiscard]] ValueId firstLike(ValueId id) const {
    const auto found = firsts_.find(id);
    return found != firsts_.end() ? firstLike(found->second) : id;
  }

  /// Notes a value that is Known or Linear.
  void addResult(ValueId id, const Traced& value);

  /// Notes an instruction, and says whether an earlier one gives its result.
  [[nodiscard]] bool isRepeat(const Instruction& instruction, const std::string& behaviour);

 private:
  bool add(ValueId id, std::string signature);

  std::unordered_map<std::string, ValueId> bySignature_;
  std::unordered_map<ValueId, ValueId> firsts_;
};

}  // namespace tenon::onnx
