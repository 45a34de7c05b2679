#include "onnx/operator.hpp"

namespace tenon::onnx {

const Operators& operators() {
  static const Operators& all = *[] {
    auto* const table = new Operators;
    for (const auto family : {castOperators, controlOperators, convOperators, elementwiseOperators, indexOperators,
                              makingOperators, matmulOperators, normOperators, padOperators, poolOperators,
                              recurrentOperators, reduceOperators, resizeOperators, shapeOperators}) {
      table->merge(family());
    }
    return table;
  }();
  return all;
}

}  // namespace tenon::onnx
