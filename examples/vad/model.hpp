#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include <tenon/tenon.hpp>

namespace vad {

inline constexpr int kSampleRate = 16000;
inline constexpr int kWindow = 512;
inline constexpr int kContext = 64;  ///< The samples before a window that the model also sees.
inline constexpr int kUnits = 128;

/// Silero's voice activity detector, version 6, for 16 kHz.
class Model {
 public:
  /// What one piece of a recording leaves for the next.
  struct State {
    std::optional<tenon::Tensor> context;
    std::optional<tenon::RnnState> memory;
  };

  Model(const tenon::TensorFile& weights, tenon::Device device);

  /// The probability of speech in each window of `samples`, which are on the model's device. Only a recording's
  /// last piece may end inside a window.
  [[nodiscard]] tenon::Tensor operator()(const tenon::Tensor& samples, State& state) const;

 private:
  struct Layer {
    tenon::Tensor weight;
    tenon::Tensor bias;
  };

  explicit Model(const std::function<tenon::Tensor(const std::string&)>& load);

  tenon::Tensor fourier_;
  std::array<Layer, 4> encoder_;
  tenon::Rnn lstm_;
  Layer head_;
};

}  // namespace vad
