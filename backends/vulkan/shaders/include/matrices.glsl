// The device's cooperative matrices: float16 operands, and sums in float32.

#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(constant_id = 20) const uint kM = 16;
layout(constant_id = 21) const uint kN = 16;
layout(constant_id = 22) const uint kK = 16;

#define LeftMatrix coopmat<float16_t, gl_ScopeSubgroup, kM, kK, gl_MatrixUseA>
#define RightMatrix coopmat<float16_t, gl_ScopeSubgroup, kK, kN, gl_MatrixUseB>
#define SumMatrix coopmat<float, gl_ScopeSubgroup, kM, kN, gl_MatrixUseAccumulator>

const int kByRows = gl_CooperativeMatrixLayoutRowMajor;
const int kByColumns = gl_CooperativeMatrixLayoutColumnMajor;
