#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <vector>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

// It is made before Tenon is first used, and so is destroyed after whatever Tenon or a backend has made.
struct Leftovers {
  /// The main thread's own variables are gone by now.
  ~Leftovers() {  // NOLINT(bugprone-exception-escape): the child should then fail.
    if (stream && squareOnHost() != 64) std::abort();
  }

  static int squareOnHost() {
    const Tensor x = ones({64, 64}, {Float32, "cpu"});
    return matmul(x, x).at({0, 0}).item<int>();
  }

  std::optional<Stream> stream;
  Tensor tensor;
  Tensor pinned;
} global;

TEST_CASE("leaves live tensors and queued work behind", "[.leftovers]") {
  const StreamScope scope(global.stream.emplace(device()));
  global.tensor = ones({2, 8, 8}, like());
  global.pinned = Tensor::pinned({2, 2, 3}, Float32, device());
  REQUIRE_NOTHROW(global.tensor = conv(matmul(global.tensor, global.tensor), global.tensor, {.padding = 1}));
  global.pinned.copyCast(global.tensor);
  CHECK(Leftovers::squareOnHost() == 64);
}

TEST_CASE("a program that ends with live tensors and queued work exits cleanly", "[exit]") {
  static_cast<void>(conv(ones({1, 1, 1}, like()), ones({1, 1, 1}, like())));  // The child's ops may be unsupported.
  const std::string name(toString(device()));
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<const char*> arguments{self.c_str(), "--device",    name.c_str(), "--out",
                                     "/dev/null",  "[leftovers]", nullptr};
  // A program for another processor needs its emulator again.
  if (const char* emulator = std::getenv("MESON_EXE_WRAPPER"))  // NOLINT(concurrency-mt-unsafe)
    arguments.insert(arguments.begin(), emulator);
  pid_t child = 0;
  REQUIRE(posix_spawn(&child, arguments[0], nullptr, nullptr, const_cast<char**>(arguments.data()), environ) == 0);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

}  // namespace
}  // namespace tenon::test
