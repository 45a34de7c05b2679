"""Loop and Scan. Their bodies hold random nodes, which read the outer scope and may have subgraphs too."""

from onnx import TensorProto

from ..case import subgraph
from ..integers import integer
from ..operands import between, combined, settled, tensor, varying, with_extent
from ..table import recipe
from ..values import ANY, BOOL, DYNAMIC, F16, F32, FLOATS, I64, NUMBERS, is_filled, is_fixed, same
from .branches import fill

MAX_TRIPS = 4
MAX_SCANNED = 8


def _state(g, dtype, shape, is_exact):
    """A body's input for a carried value. An exact one stays out of random nodes, which could make it overflow."""
    is_exact = dtype not in FLOATS or (is_exact and dtype != F16 and g.chance(0.3))
    state = g.define("s", dtype, shape, is_exact=is_exact)
    return state if is_exact else g.share(state)


def _next(g, state):
    """Its value for the next trip, which grows slowly."""
    if g.chance(0.1):
        return g.choice([state, g.node("Identity", state)])
    term = g.find(lambda y: same(y)[:2] == same(state)[:2] and (y.is_exact or not state.is_exact))
    term = term or g.fresh(state.dtype, g.narrowed(state.shape))
    return g.node(g.choice(["Add", "Sub"]), state, term if state.is_exact else g.node("Tanh", term))


def _advance(g, states):
    """Two that are alike may swap, so that neither can be updated in place."""
    results = [_next(g, state) for state in states]
    return results[::-1] if len(states) == 2 and same(states[0]) == same(states[1]) and g.chance() else results


def _rows(g, candidates, count, where=lambda y: True):
    """Values of the body for its scan outputs."""
    found = [g.find(lambda y: y.dtype in ANY and y.rank < 4 and where(y)), *filter(where, candidates)]
    found = list(filter(None, found))
    return [g.node("Identity", g.choice(found)) for _ in range(count if found else 0)]


def _below(g, a, b):
    """Before opset 9, only floats compare."""
    return g.node("Less", *(g.node("Cast", x, to=TensorProto.FLOAT) if g.opset < 9 else x for x in (a, b)))


def _bounds(g):
    """A trip count, a limit for the condition to test, or both; and the number of trips that they give."""

    def bound():
        if g.chance(0.2):
            return g.input(I64, (), lambda random, shape: random.integers(0, MAX_TRIPS + 1)), DYNAMIC
        lengths = [extent for x in g.pool for extent in x.shape if max(extent) <= MAX_TRIPS]
        trips = g.choice(lengths) if lengths and g.chance(0.3) else varying(g, g.choice([0, 1]), MAX_TRIPS)
        return integer(g, trips), trips

    (count, counted), (limit, limited) = bound(), bound()
    match g.choice(["count", "condition", "both"]):
        case "count":
            return count, None, counted
        case "condition":
            return g.maybe(g.constant(2**63 - 1, I64)), limit, limited
        case _:
            return count, limit, DYNAMIC if DYNAMIC in (counted, limited) else combined(min, counted, limited)


def _growing(g, x, trips):
    """A carried value that a Concat lengthens: its first value, the body's input and output, and its last value."""
    axis, step = g.randrange(x.rank), g.randint(1, 2)
    piece = tensor(g, x.dtype, with_extent(x.shape, axis, step))
    state = g.define("s", x.dtype, with_extent(x.shape, axis, DYNAMIC), is_exact=x.is_exact and piece.is_exact)
    longer = g.node("Concat", *g.sample([state, piece], 2), axis=axis, like=[same(state)])
    length = trips if trips == DYNAMIC else combined(lambda first, n: first + n * step, x.shape[axis], trips)
    return x, state, longer, (x.dtype, with_extent(x.shape, axis, length), state.is_exact)


@recipe("Loop", NUMBERS, where=lambda x: x.rank < 5, indirect=True, weight=3)
def loop(g, op, x):
    count, limit, trips = _bounds(g)
    condition = _below(g, g.constant(0, I64), limit) if limit else g.maybe(g.constant(True, BOOL))
    firsts = [x, *g.choice([[], [], [g.pick(NUMBERS)], [g.operand(x.dtype, x.shape)]])]
    with g.branch() as nodes:
        trip, going = g.share(g.define("i", I64, ())), g.define("i", BOOL, ())
        if table := g.find(lambda y: y.dtype in ANY and y.rank > 0 and min(y.shape[0]) >= MAX_TRIPS):
            g.share(g.node("Gather", table, trip))
        states = [_state(g, *same(first)) for first in firsts]
        fill(g)
        results, like = _advance(g, states), list(map(same, states))
        # After no trips, only the body's declaration gives a scan output its shape.
        may_skip = min(trips) <= 0
        rows = _rows(g, [trip, *results], g.randint(0, 2), lambda y: is_fixed(y.shape) or not may_skip)
        if x.rank > 0 and is_filled(x.shape) and g.chance(0.3):
            for values, value in zip((firsts, states, results, like), _growing(g, x, trips), strict=True):
                values.append(value)
        goes_on = _below(g, g.node("Add", trip, g.constant(1, I64)), limit) if limit else g.node("Identity", going)
    shaped = [trip, going, goes_on, *(rows if may_skip else [])]
    body = subgraph(nodes, [trip, going, *states], [goes_on, *results, *rows], shaped)
    like += [(y.dtype, (trips, *y.shape), y.is_exact) for y in rows]
    made = g.node(op, count, condition, *firsts, body=body, like=like)
    made = made if isinstance(made, list) else [made]
    return [each for y in made for each in (settled(g, y) if DYNAMIC in y.shape else [y])]


def _scan_body(g, state_facts, slice_facts, row_count):
    with g.branch() as nodes:
        states = [_state(g, *facts) for facts in state_facts]
        slices = [g.share(g.define("i", dtype, shape, is_exact=is_exact)) for dtype, shape, is_exact in slice_facts]
        fill(g)
        results = [y if y not in states else g.node("Identity", y) for y in _advance(g, states)]
        # ONNX Runtime divides by zero when it transposes an empty scan output.
        rows = _rows(g, [*slices, *results], row_count, lambda y: is_filled(y.shape))
    return subgraph(nodes, [*states, *slices], [*results, *rows]), states, rows


def _flags(g, count):
    return g.maybe([g.randint(0, 1) for _ in range(count)]) if count else None


def _scan_batches(g, op, x):
    """In opset 8 every operand has a batch axis first, and the steps come next."""
    batch, steps = varying(g, 1, 3), x.shape[0]
    scanned = [tensor(g, x.dtype, (batch, *x.shape)) for _ in range(g.randint(1, 2))]
    first = tensor(g, x.dtype, (batch, *x.shape[1:]))
    # What a scan output holds beyond a length is undefined.
    lengths = between(g, I64, [batch], 1, min(steps)) if g.chance(0.3) else None
    slices = [(y.dtype, y.shape[2:], y.is_exact) for y in scanned]
    body, [state], rows = _scan_body(g, [(x.dtype, x.shape[1:], first.is_exact)], slices, 0 if lengths else 1)
    like = [(x.dtype, first.shape, state.is_exact), *((y.dtype, (batch, steps, *y.shape), y.is_exact) for y in rows)]
    options = {"num_scan_inputs": len(scanned), "directions": _flags(g, len(scanned))}
    return g.node(op, lengths, first, *scanned, body=body, like=like, **options)


def _is_scannable(x):
    return 0 < x.rank < 5 and is_filled(x.shape) and max(x.shape[0]) <= MAX_SCANNED


@recipe("Scan", NUMBERS, where=_is_scannable, indirect=True, weight=1.5)
def scan(g, op, x):
    if g.opset == 8:
        return _scan_batches(g, op, x)
    axes = [g.choice([axis for axis, extent in enumerate(x.shape) if max(extent) <= MAX_SCANNED])]
    steps, scanned = x.shape[axes[0]], [x]
    rest = (*x.shape[: axes[0]], *x.shape[axes[0] + 1 :])
    slices = [(x.dtype, rest, x.is_exact)]
    if g.chance(0.4):
        axes.append(g.randint(0, len(rest)))
        scanned.append(tensor(g, g.choice([x.dtype, F32]), (*rest[: axes[1]], steps, *rest[axes[1] :])))
        slices.append((scanned[1].dtype, rest, scanned[1].is_exact))
    firsts = [tensor(g, x.dtype, rest) for _ in range(g.choice([0, 1, 1, 2]))]
    body, states, rows = _scan_body(g, map(same, firsts), slices, g.randint(0 if firsts else 1, 2))
    places = [g.choice([0, g.randint(0, y.rank)]) for y in rows]
    like = list(map(same, states))
    like += [(y.dtype, (*y.shape[:a], steps, *y.shape[a:]), y.is_exact) for y, a in zip(rows, places, strict=True)]
    options = {"scan_input_directions": _flags(g, len(scanned)), "scan_output_directions": _flags(g, len(rows))}
    if any(axes) or g.chance():
        options["scan_input_axes"] = [g.signed(axis, x.rank) for axis in axes]
    if any(places):
        options["scan_output_axes"] = [g.signed(axis, y.rank + 1) for y, axis in zip(rows, places, strict=True)]
    return g.node(op, *firsts, *scanned, body=body, num_scan_inputs=len(scanned), like=like, **options)
