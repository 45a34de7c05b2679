#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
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
  bool isSequence = false;  ///< The dtype and the shape are then those of its items.
  bool isOptional = false;
};

/// As in "float32 [batch, 576]".
[[nodiscard]] TENON_API std::string describe(const Port& port);

struct Summary {
  std::int64_t opset = 0;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::map<std::string, std::int64_t> operators{};  ///< How many nodes of each, in nested graphs too.
  std::vector<std::string> unsupported{};           ///< Why Tenon cannot run it; empty if it can.
  std::string producer{};                           ///< The program that wrote the file, and its version.
  std::string description{};
  std::int64_t version = 0;  ///< The model's own.
  std::map<std::string, std::string> metadata{};
};

/// Throws FileError if the file is not a sound model.
[[nodiscard]] TENON_API Summary summarize(const std::filesystem::path& path);

using Tensors = std::map<std::string, Tensor>;

/// For a model whose inputs or outputs are not all tensors. An optional that is empty is in neither map.
struct Values {
  Tensors tensors{};
  std::map<std::string, std::vector<Tensor>> sequences{};
};

using Attribute = std::variant<std::int64_t, double, std::string, Tensor, std::vector<std::int64_t>,
                               std::vector<double>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute>;

/// An operator of the application's own, which is called in every run and may do anything that a caller of Tenon may.
/// Its inputs are on the model's device and must not be written to; one that the node leaves out is undefined.
using CustomOperator = std::function<std::vector<Tensor>(std::span<const Tensor> inputs, const Attributes& attributes)>;

enum class Optimization {
  None,   ///< Each node runs as it stands.
  Basic,  ///< Constants are folded, repeats merged and weights packed.
  Full,   ///< Nodes are fused too, which changes how results are rounded.
};

/// How the float32 parts of a model run.
enum class Precision {
  Float32,
  TensorFloat32,  ///< Products and convolutions may round their operands to TF32, where that is faster.
  BFloat16,       ///< The same, to bfloat16 or anything more precise.
  Float16,        ///< Weights and activations are float16. The inputs and the outputs keep their dtypes.
};

struct ExtentRange {
  std::int64_t min = 1;
  std::int64_t max = min;
};

struct ModelOptions {
  int threads = 0;  ///< On the host, for this model alone; 0 follows `threadCount`.
  Optimization optimization = Optimization::Full;
  std::vector<std::string> skipPasses{};  ///< By the names in docs/onnx.md.
  Precision precision = Precision::Float32;
  /// The bytes of the device that the weights and the runs under way may take together.
  std::optional<std::int64_t> memoryLimit{};
  /// The model runs as it loads, on inputs of ones, over these extents of each of its named dimensions.
  std::map<std::string, ExtentRange> warmUp{};
  /// By domain and name. ONNX's own domain is "". They take the place of Tenon's, and of the model's functions.
  std::map<std::pair<std::string, std::string>, CustomOperator> operators{};
  /// With it, the random operators give the same values, run by run, whenever the model is loaded.
  std::optional<std::uint64_t> seed{};
  /// For a decoder. Each `present` output is then a view with room to spare, which the run that takes it as `past`
  /// appends to. It keeps its values, but shares them with other presents, so do not write to it.
  bool appendInPlace = false;
  /// Quantises the float matrices of products as they load, to 4, 5, 6 or 8 bits in groups of 32; 0 leaves them.
  int weightBits = 0;
  /// `QuantizedMatrix::withInt8Activations` for those, and for the matrices that the file has quantised in blocks.
  bool int8Activations = false;
  /// It loads and runs in exact mode, as does a model that is loaded within an ExactScope. No other runs within one.
  bool exact = false;
};

struct RunOptions {
  /// If any are named, only what those need runs.
  std::vector<std::string> outputs{};
  /// Tensors to write outputs into, with their shapes and dtypes. A row-major one on the model's device takes no copy.
  Tensors out{};
  /// Called on the running thread, between kernels and within long ones. If it gives true, `run` throws CancelledError.
  std::function<bool()> isCancelled{};
};

/// Copies share the model, and so may threads.
class TENON_API Model {
 public:
  /// The file is not needed afterwards. Throws FileError if it is not a sound model, and UnsupportedError with all that
  /// Tenon lacks for it.
  explicit Model(const std::filesystem::path& path, Device device = {}, const ModelOptions& options = {});

  /// The bytes are not needed afterwards. External data is looked for in `folder`, and refused without one.
  [[nodiscard]] static Model fromMemory(std::span<const std::byte> bytes, Device device = {},
                                        const std::optional<std::filesystem::path>& folder = {},
                                        const ModelOptions& options = {});

  [[nodiscard]] const Summary& summary() const noexcept;
  [[nodiscard]] Device device() const noexcept;

  /// The inputs may be on any device. One of another dtype is cast if no value changes, or from float64 to float32.
  /// The outputs are row-major, on the model's device, and the caller's own, but for the caches of `appendInPlace`.
  [[nodiscard]] Tensors run(const Tensors& inputs, const RunOptions& options = {}) const;

  /// The same with sequences and optionals. `run` throws ValueError for an output that is no tensor.
  [[nodiscard]] Values runValues(const Values& inputs, const RunOptions& options = {}) const;

 private:
  class Runner;
  explicit Model(std::shared_ptr<Runner> runner) : runner_(std::move(runner)) {}

  std::shared_ptr<Runner> runner_;
};

}  // namespace tenon::onnx
