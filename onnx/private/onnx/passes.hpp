#pragma once

#include <tenon/graph/plan.hpp>

#include "onnx/program.hpp"

// The passes from graph to graph. None needs an extent, and each takes time in proportion to the graph.
namespace tenon::onnx {

/// Works out on the host what follows from constants alone, and puts the chosen branch in the place of such an If.
/// It leaves DequantizeLinear, for the passes over quantised layers to see.
void foldConstants(Program& program);
/// The same after those passes, for what they have left.
void foldDequantizedConstants(Program& program);

/// Has the operators between DequantizeLinear and QuantizeLinear work on the codes.
void fuseQdq(Program& program);
void makeLookupTables(Program& program);

/// Has the integer operators whose weights are constants pack those.
void lowerIntegerOperators(Program& program);

/// Keeps quantised weights so, where they meet float activations.
void keepWeightsQuantized(Program& program);

/// Makes one of nodes that do the same to the same values, and of small constants that are equal.
void mergeRepeats(Program& program);

/// Drops the nodes and the constants that no output needs.
void dropDeadNodes(Program& program);

/// Folds a BatchNormalization into the weights of the Conv whose result it alone uses.
void foldBatchNorms(Program& program);

/// Folds a constant factor for each of a linear layer's outputs into its weight and bias.
void foldLayerScales(Program& program);

/// These find GELU, SiLU, and layer and RMS norms, where they are spelt out in simpler operators.
void fuseGelus(Program& program);
void fuseSilus(Program& program);
void fuseNorms(Program& program);

/// Finds the comparisons that exporters leave in a mask although they always hold.
void simplifyMasks(Program& program);

/// Makes one product of three that share their input.
void mergeSiblings(Program& program);

/// Has the float32 weights, and all that follows from them or from float32 inputs, be float16.
void narrowFloats(Program& program);

/// What is left to do at a level of optimisation, once the passes above have run.
struct LaterPasses {
  bool packsWeights;
  graph::PlanOptions planOptions;
};

/// Runs those that the options ask for. Throws ValueError for a name of none.
[[nodiscard]] LaterPasses optimize(Program& program, const ModelOptions& options);

}  // namespace tenon::onnx
