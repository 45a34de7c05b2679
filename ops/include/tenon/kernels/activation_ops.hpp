#pragma once

#include <array>
#include <string_view>

#include <tenon/kernels/elementwise.hpp>

namespace tenon::kernels {

/// The name of each Activation's element-wise op, in the order of the enumerators. Relu6 is a clip.
inline constexpr std::array kActivationOps{std::string_view(), Relu::name,    Gelu::name, GeluTanh::name,
                                           Silu::name,         Sigmoid::name, Tanh::name, HardSwish::name};

}  // namespace tenon::kernels
