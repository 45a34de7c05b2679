#include "io/formats.hpp"
#include "io/missing.hpp"

tenon::io::Contents tenon::io::readGguf(const InputFile& /*file*/) { Missing{"GGUF", "nlohmann_json"}.refuse(); }
