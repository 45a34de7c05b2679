"""What docs/compatibility.md promises of the headers. The C++ names here leave out `tenon::`, as a listing does."""

from fnmatch import fnmatchcase

C_HEADERS = ["tenon.h", "onnx.h", "version.h"]
CPP_HEADERS = [
    *["tenon.hpp", "onnx.hpp", "format.hpp", "cuda.hpp"],
    *["backend/dispatch.hpp", "backend/exchange.hpp", "registry/module.hpp"],
    *["kernels/elementwise_loop.hpp", "kernels/index.hpp", "kernels/matmul.hpp", "kernels/reduce.hpp"],
]

# Of these scopes, only what docs/backends.md describes and examples/backend uses is promised.
BACKEND_SCOPES = ["backend", "kernels", "registry", "TensorImpl"]
BACKEND_API = {
    "TensorImpl": "TensorImpl copyCast*",
    "backend": """Backend Backend::* Exchange Exchange::* Graph Graph::* MakeBackend MakeBackend::* MakeTensorImpl
        MakeTensorImpl::* Marker Marker::* Queue Queue::* Registrar Startup Startup::* commitRegistrations copyOnHost
        data dispatch makeTensorImpl visitBits""",
    "backend::Context": "device queue read temporary workspace write",
    "backend::Copy": "from fromType kFrom kTo loop pinned to toType",
    "backend::Loop": "forEach shape strides",
    "kernels": """Accumulator Add::apply Compute Domain Domain::* Elementwise::Signature ElementwiseOps Gather Gather::*
        Matmul Matmul::* Multiply::apply Reduction::Signature Reductions Scatter ScatterAdd ScatterOf::* applyTo
        elementwiseLoop indexLoop kMaxArity registerEach throwBadIndex""",
    "registry": "Registrar Registrar::Registrar localModule registerOne",
}

# These structs never gain a field, so a program may take them apart with structured bindings.
CLOSED = {"RnnResult", "RnnState", "TopkResult", "UniqueResult"}

# The name is promised, and not what it stands for: that follows the release, or its dtypes and ops.
NAME_ONLY = {
    *["TENON_VERSION_MAJOR", "TENON_VERSION_MINOR", "TENON_VERSION_PATCH", "kAllDTypes"],
    *["kernels::Accumulator", "kernels::Compute", "kernels::ElementwiseOps", "kernels::Reductions"],
    *["kernels::kMaxArity", "kernels::Scatter", "kernels::ScatterAdd"],
}

# Tenon declares it, and each backend module defines it.
ENTRY_POINT = "tenonBackendModule"

_PATTERNS = [f"{scope}::{name}" for scope, names in BACKEND_API.items() for name in names.split()]


def covers(name: str, description: str) -> bool:
    scopes = name.split("::")
    if "detail" in scopes or name == "Tensor::impl":
        return False
    if "kernels::QuantizedPanels" in description:  # As `Tensor::impl`, these are for backends.
        return False
    if "std::index_sequence" in description:  # The overload that only unpacks another's arguments.
        return False
    if scopes[0] in BACKEND_SCOPES:
        return name in BACKEND_API or any(fnmatchcase(name, pattern) for pattern in _PATTERNS)
    return True
