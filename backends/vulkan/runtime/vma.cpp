#define VMA_IMPLEMENTATION
#define VMA_STATS_STRING_ENABLED 0
#include "runtime/vma.hpp"
