"""The table of recipes, which the modules of `recipes/` fill."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import onnx

from .values import FLOATS


@dataclass(frozen=True)
class Recipe:
    op: str
    build: Callable
    dtypes: tuple
    where: Callable
    rounds: tuple
    weight: float
    cancels: bool = False
    indirect: bool = False


OPERATORS: dict[str, Recipe] = {}
CHAINS: list[Recipe] = []
MICROSOFT = "com.microsoft"
RARE = 0.3  # The weight of an operator that no pass looks for, so that it does not crowd out those that one does.


def recipe(ops, dtypes, *, where=lambda x: True, rounds=FLOATS, cancels=False, indirect=False, weight=1):
    """Registers `build(g, op, x)` for each operator named in `ops`.

    It adds nodes to the builder `g`, and returns the value or values that later nodes may use. `x` has one of `dtypes`
    and satisfies `where`. `rounds` lists the dtypes in which exact operands may give an inexact result. `cancels`
    says that its usual formula adds or subtracts a term near 1, whose rounding stays in a result however small.
    `indirect` says that `x` is not the operator's first input, so that its schema does not restrict `dtypes`.
    """

    def register(build):
        for op in ops.split():
            OPERATORS[op] = Recipe(op, build, dtypes, where, rounds, weight, cancels, indirect)
        return build

    return register


def chain(op, dtypes, *, where=lambda x: True, weight):
    """Registers a recipe for a pattern that a pass looks for, whose first node is an `op`."""

    def register(build):
        CHAINS.append(Recipe(op, build, dtypes, where, FLOATS, weight))
        return build

    return register


def name_of(node):
    """Its operator's key in the table, such as "Gelu" or "com.microsoft.Gelu"."""
    return f"{node.domain}.{node.op_type}" if node.domain else node.op_type


def is_contrib(op):
    """Whether ONNX Runtime defines it, and the standard does not."""
    return op.startswith(MICROSOFT) or op == "SimplifiedLayerNormalization"


def exists(op, opset):
    return is_contrib(op) or schema(op, opset) is not None


@cache
def schema(op, opset):
    """None if that opset lacks the operator."""
    try:
        found = onnx.defs.get_schema(op, opset)
    except onnx.defs.SchemaError:
        return None
    return None if found.deprecated else found


@cache
def accepts(op, opset, dtype):
    """Whether the operand that a recipe is handed may have that dtype."""
    if (found := schema(op, opset)) is None:
        return is_contrib(op)
    formal = found.outputs[0] if op in ("Constant", "ConstantOfShape", "If", "Where") else found.inputs[0]
    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(dtype))
    return f"tensor({name.lower()})" in formal.types


@cache
def parameters(op):
    """The names of its inputs and attributes, in any opset."""
    versions = filter(None, (schema(op, opset) for opset in range(1, onnx.defs.onnx_opset_version() + 1)))
    return {name for each in versions for name in [*each.attributes, *(formal.name.lower() for formal in each.inputs)]}
