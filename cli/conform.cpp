#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include <tenon/backends.hpp>

#include "commands.hpp"

namespace tenon::cli {

void conform(const std::string& device, bool large, bool strict, bool exact) {
  Dl_info library{};
  dladdr(version().data(), &library);  // NOLINT(bugprone-suspicious-stringview-data-usage): any address in libtenon.
  const auto suite = std::filesystem::path(library.dli_fname).parent_path() / "tenon-conformance" / "conformance";
  const char* const filter = exact ? "[exact]" : large ? "~[.]~[exact]" : "~[large]~[exact],[streams]";
  execl(suite.c_str(), suite.c_str(), "--device", device.c_str(), "--reporter", "ops", filter,
        strict ? nullptr : "--lenient", nullptr);
  throw std::system_error(errno, std::generic_category(),
                          "cannot run " + suite.string() + ", which is installed if Meson's option tests is on");
}

}  // namespace tenon::cli
