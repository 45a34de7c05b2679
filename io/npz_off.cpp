#include "io/formats.hpp"
#include "io/missing.hpp"

namespace tenon::io {

constexpr Missing kMissing{"npz", "miniz and zlib"};

Contents readNpz(const InputFile& /*file*/) { kMissing.refuse(); }
void writeNpz(const std::filesystem::path& /*path*/, const Tensors& /*tensors*/, const SaveOptions& /*options*/) {
  kMissing.refuse();
}

}  // namespace tenon::io
