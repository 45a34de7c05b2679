#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tenon/tensor.hpp>

/// Runs ONNX models on any backend. It is a library of its own, `libtenon-onnx`. docs/onnx.md has the rules and limits.
namespace tenon::onnx {

struct Dimension {
  std::optional<std::int64_t> extent{};  ///< Absent if it may vary.
  std::string name{};                    ///< Such as "batch"; often empty.
};

/// An input or an output, as the model declares it.
struct Port {
  std::string name;
  std::optional<DType> dtype{};
  std::optional<std::vector<Dimension>> shape{};
  bool hasDefault = false;  ///< An input that may be left out.
};

/// As in "float32 [batch, 576]".
[[nodiscard]] TENON_API std::string describe(const Port& port);

struct Summary {
  std::int64_t opset = 0;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::map<std::string, std::int64_t> operators{};  ///< How many nodes of each, in nested graphs too.
  std::vector<std::string> unsupported{};           ///< Why Tenon cannot run it; empty if it can.
};

/// Throws FileError if the file is not a sound model.
[[nodiscard]] TENON_API Summary summarize(const std::filesystem::path& path);

using Tensors = std::map<std::string, Tensor>;

/// Copies share the model, and so may threads.
class TENON_API Model {
 public:
  /// Throws FileError if the file is not a sound model, and UnsupportedError with all that Tenon lacks for it.
  explicit Model(const std::filesystem::path& path, Device device = {});

  /// The bytes are not needed afterwards. External data is looked for in `folder`, and refused without one.
  [[nodiscard]] static Model fromMemory(std::span<const std::byte> bytes, Device device = {},
                                        const std::optional<std::filesystem::path>& folder = {});

  [[nodiscard]] const Summary& summary() const noexcept;
  [[nodiscard]] Device device() const noexcept;

  /// The inputs may be on any device. One of another dtype is cast if no value changes, or from float64 to float32.
  /// The outputs are row-major, on the model's device, and the caller's own.
  [[nodiscard]] Tensors run(const Tensors& inputs) const;

 private:
  class Runner;
  explicit Model(std::shared_ptr<Runner> runner) : runner_(std::move(runner)) {}

  std::shared_ptr<Runner> runner_;
};

}  // namespace tenon::onnx
