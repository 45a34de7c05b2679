"""Builds a graph that is valid in every scenario, node by node."""

from contextlib import contextmanager
from functools import partial
from random import Random

import numpy as np
from onnx import helper

from . import table
from .inference import infer_outputs
from .integers import integers
from .values import (
    DYNAMIC,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    ONE,
    SCENARIOS,
    Extent,
    Value,
    exact_numbers,
    in_scenario,
    is_fixed,
)

MAX_SIZE = 3000
MAX_RANK = 5


def is_small(shape):
    return len(shape) <= MAX_RANK and max(Extent.product(shape)) <= MAX_SIZE


class Builder(Random):
    """It is also the source of every random choice, so that a graph is a function of its seed."""

    def __init__(self, seed, opset):
        super().__init__(seed)
        self.opset = opset
        self.numpy = np.random.default_rng(seed)
        self.values, self.constants, self.nodes = {}, {}, []
        self.inputs = {}  # For each, `draw(generator, scenario)`.
        self.pool = []  # The values in scope that a recipe may be handed.
        self.leaves = []  # Values that may be outputs of the graph, and that no other recipe may be handed.
        self.depth = 0  # Of subgraphs.
        self.main_dtype = self.choices([F32, F16, F64, I64, I32], [14, 3, 1, 1, 1])[0]
        self.symbols = [self._symbol(least) for least in (0, 1, self.choice([0, 1, 1]))]

    def _symbol(self, least):
        """The last scenario has the shapes of the first, so that only the values of shape inputs tell them apart."""
        usual = self.choice([2, 3, 4, 5, 6, 8, 17])
        return Extent([usual, self.choice([1, 1, 2, 7]), self.choice([least, least, 3]), usual])

    def chance(self, probability=0.5):
        return self.random() < probability

    def maybe(self, *options):
        """One of them, or None, which leaves an attribute or an input out."""
        return self.choice([None, *options])

    def has(self, op, dtype=F32):
        return table.accepts(op, self.opset, dtype)

    def has_attribute(self, op, name):
        return name in table.schema(op, self.opset).attributes

    def signed(self, axis, rank):
        """The same axis, sometimes counted from the end where the opset allows it."""
        return axis - rank if self.opset >= 11 and self.chance(0.3) else axis

    # Operands

    def shape(self, rank=None):
        rank = self.choice([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5]) if rank is None else rank
        fixed = [1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 16, 33]
        return tuple(
            self.choice(self.symbols) if self.chance(0.45) else Extent.of(self.choice(fixed)) for _ in range(rank)
        )

    def define(self, prefix, dtype, shape, **facts):
        name = f"{prefix}{len(self.values)}"
        self.values[name] = Value(name, dtype, tuple(map(Extent.of, shape)), **facts)
        return self.values[name]

    def input(self, dtype, shape, draw=None, **facts):
        """`draw(generator, shape=...)` gives its contents in one run."""
        value = self.define("x", dtype, shape, **facts)
        draw = draw or partial(exact_numbers, dtype=dtype)
        self.inputs[value.name] = lambda random, s: np.asarray(draw(random, shape=in_scenario(value.shape, s)), dtype)
        return value

    def scenario_input(self, arrays):
        """An input whose contents depend on the scenario alone."""
        value = self.define("x", arrays[0].dtype, arrays[0].shape, known=tuple(arrays))
        self.inputs[value.name] = lambda _, scenario: arrays[scenario]
        return value

    def constant(self, numbers, dtype, is_exact=True):
        array = np.asarray(numbers, dtype)
        value = self.define("c", dtype, array.shape, is_exact=is_exact, known=(array,) * len(SCENARIOS))
        self.constants[value.name] = array
        return value

    def fresh(self, dtype, shape, draw=None, is_exact=True):
        """A new constant where the shape allows one, mostly, and otherwise a new input."""
        shape = tuple(map(Extent.of, shape))
        draw = draw or partial(exact_numbers, dtype=dtype)
        if is_fixed(shape) and self.chance(0.75):
            return self.constant(draw(self.numpy, shape=in_scenario(shape, 0)), dtype, is_exact)
        return self.input(dtype, shape, draw, is_exact=is_exact)

    def weights(self, dtype, shape, low=-1.0, high=1.0):
        """They use every bit of their dtype, so that a product in a lower precision shows."""
        return self.fresh(dtype, shape, lambda random, shape: random.uniform(low, high, shape), is_exact=False)

    def find(self, where):
        """A value in scope, most often a recent one, or None."""
        found = [value for value in self.pool if where(value)]
        if not found:
            return None
        return found[-1] if self.chance(0.6) else self.choice(found)

    def pick(self, dtypes, where=lambda x: True):
        """A value in scope, or a new input if none will do."""
        if value := self.find(lambda x: x.dtype in dtypes and where(x)):
            return value
        dtype = self.main_dtype if self.main_dtype in dtypes else dtypes[0]
        while not (is_small(shape := self.shape()) and where(Value("", dtype, shape))):
            pass
        return self.share(self.input(dtype, shape))

    def operand(self, dtype, shape):
        shape = tuple(map(Extent.of, shape))
        found = self.find(lambda x: x.dtype == dtype and x.shape == shape)
        return found if found and self.chance(0.7) else self.fresh(dtype, shape)

    def narrowed(self, shape):
        """A shape that broadcasts to `shape`."""
        start = self.choice([0, self.randint(0, len(shape))])
        return tuple(ONE if self.chance(0.25) else extent for extent in shape[start:])

    def partner(self, x, dtype=None, where=lambda y: True):
        """A value that broadcasts with `x`, in either direction."""
        dtype = dtype or x.dtype

        def fits(y):
            pairs = zip(reversed(x.shape), reversed(y.shape), strict=False)
            return y.dtype == dtype and where(y) and all(a == b or ONE in (a, b) for a, b in pairs)

        if self.chance(0.6) and (found := self.find(lambda y: fits(y) and (y is not x or self.chance(0.2)))):
            return found
        widened = [self.choice(self.symbols) if extent == ONE and self.chance(0.3) else extent for extent in x.shape]
        return self.fresh(dtype, self.narrowed(widened))

    def share(self, value):
        if DYNAMIC in value.shape:
            return self.leaf(value)
        if is_small(value.shape) and value not in self.pool and value not in self.leaves:
            self.pool.append(value)
        return value

    def leaf(self, value):
        """Keeps it from other recipes, which expect small, finite numbers and known extents."""
        if value not in self.leaves:
            self.leaves.append(value)
        return value

    # Nodes

    def node(self, op, *inputs, outputs=1, like=None, **arguments):
        """Adds a node, and returns its output, or a list if it has several.

        Each of `arguments` becomes an attribute or an input, as the opset has it, and is dropped if it came in a later
        opset. `like` has the dtype, shape and exactness of each output, where onnx cannot infer them; then its
        container, if it has one. None there leaves an output out.
        """
        inputs, attributes = (list(inputs), arguments) if table.is_contrib(op) else self._spell(op, inputs, arguments)
        while inputs and inputs[-1] is None:
            inputs.pop()
        domain, _, op_type = op.rpartition(".")
        names = [f"v{len(self.values) + i}" for i in range(outputs)]
        node = helper.make_node(op_type, [x.name if x else "" for x in inputs], names, domain=domain, **attributes)
        like = like or infer_outputs(node, list(filter(None, inputs)), self.opset)
        results = [facts and self._result(op, *facts) for facts in like]
        node.output[:] = [x.name if x else "" for x in results]
        self.nodes.append(node)
        return results if len(results) > 1 else results[0]

    def _result(self, op, dtype, shape, is_exact, container=""):
        assert is_exact or dtype in FLOATS, f"{op} is discontinuous, and reads an inexact value"
        return self.define("v", dtype, shape, is_exact=is_exact, container=container)

    def _spell(self, op, inputs, arguments):
        schema = table.schema(op, self.opset)
        positions = {formal.name.lower(): i for i, formal in enumerate(schema.inputs)}
        inputs, attributes = list(inputs), {}
        for name, argument in arguments.items():
            assert name in table.parameters(op), f"{op} has no {name}"
            if argument is not None and name in schema.attributes:
                attributes[name] = argument
            elif argument is not None and name in positions:
                inputs += [None] * (positions[name] + 1 - len(inputs))
                inputs[positions[name]] = self._as_input(argument, inputs[0])
        return inputs, attributes

    def _as_input(self, argument, first):
        if isinstance(argument, Value):
            return argument
        if isinstance(argument, float):
            return self.constant(argument, first.dtype)
        if argument and isinstance(argument[0], float):
            return self.constant(argument, F32)
        return integers(self, argument)

    def dtypes_of(self, recipe):
        if recipe.indirect:
            return recipe.dtypes if table.exists(recipe.op, self.opset) else []
        return [dtype for dtype in recipe.dtypes if self.has(recipe.op, dtype)]

    def suits(self, op, x):
        return x.dtype in self.dtypes_of(table.OPERATORS[op]) and table.OPERATORS[op].where(x)

    def apply(self, op, x):
        """Follows the recipe of `op`, on an operand of the caller's choice."""
        return table.OPERATORS[op].build(self, op, x)

    def grow(self, recipe=None):
        """Follows a recipe, by default a random one, and shares its results."""
        if recipe is None:
            recipes = [each for each in [*table.OPERATORS.values(), *table.CHAINS] if self.dtypes_of(each)]
            [recipe] = self.choices(recipes, [each.weight for each in recipes])
        made = recipe.build(self, recipe.op, self.pick(self.dtypes_of(recipe), recipe.where))
        return [self.share(value) for value in (made if isinstance(made, list) else [made]) if value]

    @contextmanager
    def branch(self):
        """Yields the list that takes the nodes added meanwhile, whose values go out of scope afterwards."""
        outer = self.nodes, self.pool, self.leaves
        self.nodes, self.pool, self.leaves = [], list(self.pool), []
        self.depth += 1
        yield self.nodes
        self.depth -= 1
        self.nodes, self.pool, self.leaves = outer
