#include "io/formats.hpp"
#include "io/missing.hpp"

namespace tenon::io {

constexpr Missing kMissingNpz{"npz", "miniz and zlib"};

Contents readNpz(const InputFile& /*file*/) { kMissingNpz.refuse(); }
void writeNpz(const std::filesystem::path& /*path*/, const Tensors& /*tensors*/, const SaveOptions& /*options*/) {
  kMissingNpz.refuse();
}

}  // namespace tenon::io
