#pragma once

#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include <miniz.h>

#include <exception>
#include <string_view>
#include <utility>

/// What reading and writing npz share of miniz.
namespace tenon::io {

/// An archive that is read or written through callbacks. It is for one thread at a time.
class Zip {
 public:
  Zip() = default;
  ~Zip() { mz_zip_end(&archive_); }
  Zip(const Zip&) = delete;
  Zip& operator=(const Zip&) = delete;

  [[nodiscard]] mz_zip_archive* get() noexcept { return &archive_; }

  /// Runs the work of a callback. An exception cannot pass through C, so it waits for `takeError`.
  template <class Work>
  [[nodiscard]] bool attempt(const Work& work) noexcept {
    try {
      work();
      return true;
    } catch (...) {
      failure_ = std::current_exception();
      return false;
    }
  }

  /// Why the last call failed. If a callback threw, this throws the same.
  [[nodiscard]] std::string_view takeError(std::string_view otherwise = "miniz gives no reason") {
    const mz_zip_error error = mz_zip_get_last_error(&archive_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return error == MZ_ZIP_NO_ERROR ? otherwise : mz_zip_get_error_string(error);
  }

 private:
  mz_zip_archive archive_{};
  std::exception_ptr failure_;
};

}  // namespace tenon::io
