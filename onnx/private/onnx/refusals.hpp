#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <fmt/format.h>

namespace tenon::onnx {

/// Why Tenon cannot run a model, with one line for each cause however many places have it.
class Refusals {
 public:
  /// Places of one kind, such as an operator, share a line if `reason` is the same. It goes straight after the place.
  void add(const std::string& kind, const std::string& place, const std::string& reason) {
    const auto [found, isNew] = indices_.try_emplace({kind, reason}, causes_.size());
    if (isNew) {
      causes_.push_back({place, reason});
    } else {
      ++causes_[found->second].others;
    }
  }

  [[nodiscard]] bool empty() const { return causes_.empty(); }

  [[nodiscard]] std::vector<std::string> lines() const {
    std::vector<std::string> all;
    all.reserve(causes_.size());
    for (const auto& [place, reason, others] : causes_)
      all.push_back(others == 0 ? place + reason : fmt::format("{} and {} more{}", place, others, reason));
    return all;
  }

 private:
  struct Cause {
    std::string place;
    std::string reason;
    std::int64_t others = 0;
  };

  std::vector<Cause> causes_;
  std::map<std::pair<std::string, std::string>, std::size_t> indices_;
};

}  // namespace tenon::onnx
