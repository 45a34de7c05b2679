#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tenon/onnx.hpp>

#include "onnx/constant.hpp"
#include "onnx/refusals.hpp"
#include "onnx/wire.hpp"

/// A model as its file has it: by names.
namespace tenon::onnx::file {

inline constexpr int kMaxNesting = 32;

struct GraphDef;

/// An attribute of a kind that Tenon has no use for, with the reason.
struct Unusable {
  std::string reason;
};
/// Within a function: the attribute of this name of the node that calls it.
struct Reference {
  std::string name;
};
using Attribute =
    std::variant<Unusable, Reference, std::int64_t, double, std::string, ConstantPtr, std::shared_ptr<GraphDef>,
                 std::vector<std::int64_t>, std::vector<double>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute>;

/// Each domain's version. ONNX's own is "".
using Opsets = std::map<std::string, std::int64_t>;

struct NodeDef {
  std::string name;
  std::string domain;
  std::string op;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  std::optional<std::int64_t> opset;  ///< Absent if it is the model's.
};

struct GraphDef {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, ConstantPtr> initializers;  ///< Null where the type is unsupported.
  std::vector<NodeDef> nodes;
};

struct FunctionDef {
  NodeDef signature;  ///< Its attributes are the defaults.
  std::vector<NodeDef> nodes;
  Opsets opsets;
};

struct ModelDef {
  Summary summary;  ///< As far as the model's own fields go.
  Opsets opsets;
  GraphDef graph;
  std::vector<FunctionDef> functions;
  Refusals refusals;
};

/// Where external data is.
struct DataDirectory {
  std::filesystem::path path;
  /// Where the model's file really is. A download cache holds the model and its data as links into one other folder.
  std::filesystem::path real = path;
};

struct Source {
  std::shared_ptr<const ByteSource> bytes;
  std::optional<DataDirectory> folder;
};

/// Throws FileError. The constants go on reading from the source.
[[nodiscard]] ModelDef parse(const Source& source);

/// A TensorProto. `values` is null, and `refusal` says why, if Tenon has no such dtype.
struct TensorDef {
  std::string name;
  ConstantPtr values;
  std::string refusal;
};
[[nodiscard]] TensorDef parseTensor(WireReader& wire, const Source& source);

/// A StringStringEntryProto.
void parseEntry(WireReader& wire, std::map<std::string, std::string>& entries);

/// Those of ONNX's types that Tenon holds in eight bits.
inline constexpr std::int64_t kUInt4 = 21;
inline constexpr std::int64_t kInt4 = 22;

/// For a number of ONNX's `TensorProto.DataType`. Throws UnsupportedError if Tenon has no such dtype.
[[nodiscard]] DType dtypeOf(std::int64_t type);

/// Puts a function's nodes in the place of each call of it, unless `isOperator` holds for the call. Throws FileError.
void inlineFunctions(ModelDef& model, const std::function<bool(const NodeDef&)>& isOperator);

}  // namespace tenon::onnx::file
