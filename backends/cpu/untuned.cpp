#include "backend.hpp"

const bool tenon::cpu::kHasVectorKernels = false;

std::string tenon::cpu::instructionSet() { return "the reference kernels (built without Highway)"; }

std::vector<tenon::LibraryInfo> tenon::cpu::tunedLibraries() { return {}; }
