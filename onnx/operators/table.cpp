#include <set>

#include "onnx/operator.hpp"

namespace tenon::onnx {

const Operators& operators() {
  static const Operators& all = *[] {
    auto* const table = new Operators;
    for (const auto family : {activationOperators,
                              attentionOperators,
                              bitsOperators,
                              blockQuantizedOperators,
                              castOperators,
                              contribAttentionOperators,
                              contribGroupQueryOperators,
                              contribNormOperators,
                              controlOperators,
                              convOperators,
                              elementwiseOperators,
                              fourierOperators,
                              gridOperators,
                              indexOperators,
                              integerOperators,
                              linearAttentionOperators,
                              loopOperators,
                              lossOperators,
                              creationOperators,
                              matmulOperators,
                              normOperators,
                              padOperators,
                              poolOperators,
                              qLinearOperators,
                              quantizeOperators,
                              randomOperators,
                              rearrangeOperators,
                              recurrentOperators,
                              reduceOperators,
                              regionOperators,
                              resizeOperators,
                              scanOperators,
                              searchOperators,
                              sequenceOperators,
                              shapeOperators,
                              signalOperators}) {
      table->merge(family());
    }
    return table;
  }();
  return all;
}

std::string_view whyUnsupported(std::string_view op) {
  const std::set<std::string_view> forText{"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit",
                                           "TfIdfVectorizer"};
  const std::set<std::string_view> leftOut{
#include "left_out_operators.inc"
  };
  if (leftOut.contains(op)) return "this build of Tenon left the operator out; add it to Meson's option onnx_operators";
  if (op.starts_with("com.microsoft.nchwc.")) {
    return "ONNX Runtime saved this file for one kind of CPU. For a portable one, use the original, or save it again "
           "with "
           "graph_optimization_level set to ORT_ENABLE_EXTENDED";
  }
  if (op.starts_with("ai.onnx.ml.")) return "Tenon does not have the operators of ai.onnx.ml";
  if (op.starts_with("ai.onnx.preview.training.")) return "Tenon does not have the operators for training";
  if (op == "ImageDecoder") return "Tenon does not have this operator; decode the image first, and pass its pixels";
  return forText.contains(op) ? "Tenon does not have the operators for text" : "Tenon does not have this operator";
}

}  // namespace tenon::onnx
