#pragma once

#include <stdexcept>
#include <string>

#include <tenon/export.hpp>

namespace tenon {

/// The numbers are stable.
enum class ErrorCode {
  Shape = 1,
  DType = 2,
  Index = 3,
  Value = 4,
  Device = 5,
  OutOfMemory = 6,
  File = 7,
  Unsupported = 8,
  Backend = 9,
  Cancelled = 10,
};

/// Every failure in Tenon. The operands and the runtime are still usable after one.
class TENON_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

template <ErrorCode Code>
class TENON_API ErrorOf : public Error {
 public:
  explicit ErrorOf(const std::string& message) : Error(Code, message) {}
};

using ShapeError = ErrorOf<ErrorCode::Shape>;              ///< Shapes or axes that do not fit the op.
using DTypeError = ErrorOf<ErrorCode::DType>;              ///< A dtype for which the op has no meaning.
using IndexError = ErrorOf<ErrorCode::Index>;              ///< An index or a range out of bounds.
using ValueError = ErrorOf<ErrorCode::Value>;              ///< Any other bad argument.
using DeviceError = ErrorOf<ErrorCode::Device>;            ///< An unusable device, or operands on several.
using OutOfMemoryError = ErrorOf<ErrorCode::OutOfMemory>;  ///< The device, or the limit set on it, is exhausted.
using FileError = ErrorOf<ErrorCode::File>;                ///< A file that is unreadable, malformed or incomplete.
using UnsupportedError = ErrorOf<ErrorCode::Unsupported>;  ///< Meaningful, but not in this backend or build.
using BackendError = ErrorOf<ErrorCode::Backend>;          ///< A failure in a library under a backend.
using CancelledError = ErrorOf<ErrorCode::Cancelled>;      ///< A run that the application has stopped.

}  // namespace tenon
