#pragma once

#include <cstdint>

namespace tenon::cpu {

/// What happens to a row of products before their softmax.
struct ScoreSteps {
  float scale;
  float softCap;
  const float* mask;  ///< Null if there is none.
  bool isMaskBool;    ///< Whether it holds 0 and 1, rather than what is added.
};

/// Turns the products into weights whose largest is 1, and gives their sum. That is 0 if every key is hidden.
[[nodiscard]] float weighScores(float* scores, std::int64_t count, const ScoreSteps& steps);

}  // namespace tenon::cpu
