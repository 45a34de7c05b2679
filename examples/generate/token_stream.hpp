#pragma once

#include <array>
#include <cstdint>

#include <tenon/tensor.hpp>

#include "generate/decoder.hpp"

namespace generate {

/// Brings a decoder's tokens to the host, starting with the one that it has chosen already.
class TokenStream {
 public:
  /// With `runAhead`, a GPU works on the next token while the host waits for this one, and so is never idle.
  /// Without it, the decoder's logits are those of the token that `next` gave last.
  TokenStream(Decoder& decoder, std::int64_t count, bool runAhead = true);

  [[nodiscard]] bool done() const { return given_ == count_; }
  std::int64_t next();

 private:
  Decoder& decoder_;
  std::int64_t count_;
  std::int64_t lead_;
  std::int64_t queued_ = 0;
  std::int64_t given_ = 0;
  std::array<tenon::Tensor, 2> buffers_;
};

}  // namespace generate
