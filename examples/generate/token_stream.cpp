#include "generate/token_stream.hpp"

#include <algorithm>

namespace generate {

TokenStream::TokenStream(Decoder& decoder, std::int64_t count, bool runAhead)
    : decoder_(decoder), count_(count), lead_(runAhead && !decoder.token().device().isHost() ? 1 : 0) {
  for (auto& buffer : buffers_) buffer = tenon::Tensor::pinned({1}, tenon::DType::Int64, decoder.token().device());
}

std::int64_t TokenStream::next() {
  for (; queued_ < std::min(given_ + 1 + lead_, count_); ++queued_) {
    if (queued_ > 0) decoder_.step();
    buffers_[queued_ % 2].copyCast(decoder_.token());
  }
  // Reading a pinned tensor waits for its own copy, and not for the work that was queued after it.
  return buffers_[given_++ % 2].item<std::int64_t>();
}

}  // namespace generate
