#include "io/formats.hpp"
#include "io/missing.hpp"

namespace tenon::io {

constexpr Missing kMissingSafetensors{"safetensors", "nlohmann_json"};

Contents readSafetensors(const InputFile& /*file*/) { kMissingSafetensors.refuse(); }
Contents readShards(const InputFile& /*index*/, const std::filesystem::path& /*folder*/) {
  kMissingSafetensors.refuse();
}
void writeSafetensors(const std::filesystem::path& /*path*/, const Tensors& /*tensors*/,
                      const SaveOptions& /*options*/) {
  kMissingSafetensors.refuse();
}
void writeShards(const std::filesystem::path& /*index*/, const Tensors& /*tensors*/, const SaveOptions& /*options*/) {
  kMissingSafetensors.refuse();
}

}  // namespace tenon::io
