#include <tenon/format.hpp>
#include <tenon/tenon.hpp>
