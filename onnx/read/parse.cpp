// The numbers in each switch are those of the fields in ONNX's onnx.proto.

#include "onnx/fail.hpp"
#include "onnx/file.hpp"

namespace tenon::onnx::file {
namespace {

std::string canonicalDomain(std::string domain) { return domain == "ai.onnx" ? std::string() : std::move(domain); }

class Parser {
 public:
  Parser(const Source& source, ModelDef& model) : source_(source), wire_(*source.bytes), model_(model) {}

  void parseModel() {
    Summary& summary = model_.summary;
    std::string producerVersion;
    bool hasGraph = false;
    wire_.forEachField([&](int field) {
      switch (field) {
        case 2: summary.producer = wire_.text(); break;
        case 3: producerVersion = wire_.text(); break;
        case 5: summary.version = wire_.integer(); break;
        case 6: summary.description = wire_.text(); break;
        case 7: hasGraph = true, parseGraph(model_.graph, 0); break;
        case 8: parseOpset(model_.opsets); break;
        case 14: parseEntry(wire_, summary.metadata); break;
        case 25: parseFunction(model_.functions.emplace_back()); break;
        default: break;
      }
    });
    if (!hasGraph || model_.opsets.empty()) fail<FileError>("it is truncated, or not an ONNX model");
    if (!summary.producer.empty() && !producerVersion.empty()) summary.producer += " " + producerVersion;
  }

 private:
  void parseOpset(Opsets& opsets) {
    std::string domain;
    std::int64_t version = 0;
    wire_.forEachField([&](int field) {
      if (field == 1) domain = canonicalDomain(wire_.text());
      if (field == 2) version = wire_.integer();
    });
    opsets[domain] = version;
  }

  void parseFunction(FunctionDef& function) {
    NodeDef& signature = function.signature;
    wire_.forEachField([&](int field) {
      switch (field) {
        case 1: signature.op = wire_.text(); break;
        case 4: signature.inputs.push_back(wire_.text()); break;
        case 5: signature.outputs.push_back(wire_.text()); break;
        case 7: parseNode(function.nodes.emplace_back(), 0); break;
        case 9: parseOpset(function.opsets); break;
        case 10: signature.domain = canonicalDomain(wire_.text()); break;
        case 11: parseAttribute(signature.attributes, 0); break;
        case 13: signature.overload = wire_.text(); break;
        default: break;
      }
    });
  }

  void parseGraph(GraphDef& graph, int depth) {
    if (depth > kMaxNesting) fail<FileError>("its graphs are nested more than {} deep", kMaxNesting);
    wire_.forEachField([&](int field) {
      switch (field) {
        case 1: parseNode(graph.nodes.emplace_back(), depth); break;
        case 5: parseInitializer(graph); break;
        case 11: parsePort(graph.inputs.emplace_back(), "input"); break;
        case 12: parsePort(graph.outputs.emplace_back(), "output"); break;
        case 15: model_.refusals.add("initializer", "an initializer", ": it is sparse"); break;
        default: break;
      }
    });
    for (Port& input : graph.inputs) input.hasDefault = graph.initializers.contains(input.name);
  }

  void parseInitializer(GraphDef& graph) {
    const auto [name, values, refusal] = parseTensor(wire_, source_);
    if (!graph.initializers.emplace(name, values).second) fail<FileError>("the value {:?} is defined twice", name);
    if (!values) model_.refusals.add("initializer", fmt::format("initializer {:?}", name), ": " + refusal);
  }

  void parsePort(Port& port, const std::string& side) {
    std::optional<std::int64_t> type = 0;
    wire_.forEachField([&](int field) {
      if (field == 1) port.name = wire_.text();
      if (field == 2) type = parseType(port);
    });
    try {
      if (!type) throw UnsupportedError("it is not a tensor, a sequence of tensors, or an optional one of those");
      if (*type != 0) port.dtype = dtypeOf(*type);
    } catch (const UnsupportedError& error) {
      model_.refusals.add(side, fmt::format("{} {:?}", side, port.name), fmt::format(": {}", error.what()));
    }
  }

  /// Gives the type of the elements, or nothing for a kind of value that Tenon lacks.
  std::optional<std::int64_t> parseType(Port& port) {
    enum Kind { kTensor = 1, kSequence = 4, kDenotation = 6, kOptional = 9 };
    std::optional<std::int64_t> type = 0;
    wire_.forEachField([&](int kind) {
      const bool wraps = !port.isSequence && (kind == kSequence || (kind == kOptional && !port.isOptional));
      if (wraps) (kind == kSequence ? port.isSequence : port.isOptional) = true;
      if (!wraps && kind != kTensor) {
        if (kind != kDenotation) type.reset();
        return;
      }
      wire_.forEachField([&](int field) {
        if (field == 1) type = wraps ? parseType(port) : wire_.integer();
        if (field == 2 && !wraps) parseShape(port.shape.emplace());
      });
    });
    return type;
  }

  void parseShape(std::vector<Dimension>& shape) {
    wire_.forEachField([&](int field) {
      if (field != 1) return;
      Dimension& dimension = shape.emplace_back();
      wire_.forEachField([&](int part) {
        if (part == 1) dimension.extent = wire_.integer();
        if (part == 2) dimension.name = wire_.text();
      });
      if (dimension.extent.value_or(0) < 0) dimension.extent.reset();
    });
  }

  void parseNode(NodeDef& node, int depth) {
    wire_.forEachField([&](int field) {
      switch (field) {
        case 1: node.inputs.push_back(wire_.text()); break;
        case 2: node.outputs.push_back(wire_.text()); break;
        case 3: node.name = wire_.text(); break;
        case 4: node.op = wire_.text(); break;
        case 5: parseAttribute(node.attributes, depth); break;
        case 7: node.domain = canonicalDomain(wire_.text()); break;
        case 8: node.overload = wire_.text(); break;
        default: break;
      }
    });
  }

  void parseAttribute(Attributes& attributes, int depth) {
    std::string name;
    std::string reference;
    std::int64_t kind = 0;
    float number = 0;
    std::int64_t integer = 0;
    std::string text;
    TensorDef tensor{.name = {}, .values = {}, .refusal = "it has no tensor"};
    GraphDef graph;
    std::vector<float> numbers;
    std::vector<std::int64_t> integers;
    std::vector<std::string> texts;
    wire_.forEachField([&](int field) {
      switch (field) {
        case 1: name = wire_.text(); break;
        case 2: number = wire_.float32(); break;
        case 3: integer = wire_.integer(); break;
        case 4: text = wire_.text(); break;
        case 5: tensor = parseTensor(wire_, source_); break;
        case 6: parseGraph(graph, depth + 1); break;
        case 7: wire_.appendTo(numbers); break;
        case 8: wire_.appendTo(integers); break;
        case 9: texts.push_back(wire_.text()); break;
        case 20: kind = wire_.integer(); break;
        case 21: reference = wire_.text(); break;
        default: break;
      }
    });
    const auto value = [&]() -> Attribute {
      enum Kind { kFloat = 1, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings };
      if (!reference.empty()) return Reference{reference};
      switch (kind) {
        case kFloat: return double{number};
        case kInt: return integer;
        case kString: return std::move(text);
        case kTensor: return tensor.values ? Attribute(tensor.values) : Unusable{tensor.refusal};
        case kGraph: return std::make_shared<GraphDef>(std::move(graph));
        case kFloats: return std::vector<double>(numbers.begin(), numbers.end());
        case kInts: return std::move(integers);
        case kStrings: return std::move(texts);
        default: return Unusable{"it is of a kind that Tenon does not read"};
      }
    };
    attributes.emplace(std::move(name), value());
  }

  const Source& source_;
  WireReader wire_;
  ModelDef& model_;
};

}  // namespace

void parseEntry(WireReader& wire, std::map<std::string, std::string>& entries) {
  std::string key;
  std::string value;
  wire.forEachField([&](int field) {
    if (field == 1) key = wire.text();
    if (field == 2) value = wire.text();
  });
  entries[key] = std::move(value);
}

ModelDef parse(const Source& source) {
  char first = 0;
  if (source.bytes->size > 0) source.bytes->read(&first, 0, 1);
  if (first == 'v') fail<FileError>("it is text, such as a Git LFS pointer, and not an ONNX model");
  ModelDef model;
  Parser(source, model).parseModel();
  return model;
}

}  // namespace tenon::onnx::file
