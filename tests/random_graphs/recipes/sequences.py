"""Sequences and optionals. A recipe makes one, changes it and reads it, so that other recipes see only tensors."""

from dataclasses import dataclass

from onnx import TensorProto, helper

from ..case import subgraph, type_of
from ..integers import integer, integers
from ..operands import combined, tensor, varying, with_extent
from ..table import RARE, recipe
from ..values import ANY, BOOL, DYNAMIC, F16, I64, NUMBERS, SCENARIOS, Extent, Value, is_filled, same
from .branches import any_condition, fill


@dataclass(frozen=True)
class Sequence:
    """Its tensors differ along one axis, where `value` has a dynamic extent."""

    value: Value
    lengths: list[list[int]]  # In each scenario, the extent of each tensor along that axis.

    @property
    def axis(self):
        return self.value.shape.index(DYNAMIC)

    @property
    def count(self):
        return Extent(map(len, self.lengths))

    def shape(self, length):
        return with_extent(self.value.shape, self.axis, length)


def _like(x, is_exact=True, axis=None):
    shape = x.shape if axis is None else with_extent(x.shape, axis, DYNAMIC)
    return [(x.dtype, shape, x.is_exact and is_exact, "sequence")]


def _position(g, sequence, places):
    """Counted from either end, where it is within the sequence."""
    backwards = g.chance(0.4)
    position = integer(g, combined(lambda at, n: at - n if backwards and at < n else at, places, sequence.count))
    return g.node("Cast", position, to=TensorProto.INT32) if g.chance(0.2) else position


def _empty(g, x):
    dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
    dtype = g.maybe(dtype) if dtype == TensorProto.FLOAT else dtype
    made = g.node("SequenceEmpty", dtype=dtype, like=_like(x, axis=g.randrange(x.rank)))
    return _insert(g, Sequence(made, [[] for _ in SCENARIOS]))


def _construct(g, x):
    axis = g.randrange(x.rank)
    extents = [g.choice([x.shape[axis], varying(g, 1, 3)]) for _ in range(g.randint(0, 2))]
    items = [x, *(tensor(g, x.dtype, with_extent(x.shape, axis, extent)) for extent in extents)]
    made = g.node("SequenceConstruct", *items, like=_like(x, all(y.is_exact for y in items), axis))
    return Sequence(made, [[y.shape[axis][s] for y in items] for s in SCENARIOS])


def _split(g, x):
    axis = g.randrange(x.rank)
    extent, options = x.shape[axis], {"axis": g.signed(axis, x.rank) or g.maybe(0)}
    if x.rank > 1 and g.chance(0.3):
        rest = (*x.shape[:axis], *x.shape[axis + 1 :])
        like = [(x.dtype, with_extent(rest, 0, DYNAMIC), x.is_exact, "sequence")]
        made = g.node("SplitToSequence", x, keepdims=0, like=like, **options)
        return Sequence(made, [[rest[0][s]] * extent[s] for s in SCENARIOS])
    if min(extent) > 1 and g.chance(0.4):
        first = varying(g, 1, extent.map(lambda n: n - 1))
        split = integers(g, [first, combined(int.__sub__, extent, first)])
        lengths = [[first[s], extent[s] - first[s]] for s in SCENARIOS]
    else:
        step = g.randint(1, 3)
        split = integer(g, step) if step > 1 or g.chance() else None
        lengths = [[min(step, n - start) for start in range(0, n, step)] for n in extent]
    return Sequence(g.node("SplitToSequence", x, split, like=_like(x, axis=axis), **options), lengths)


def _insert(g, old):
    length, places = varying(g, 1, 3), g.maybe(varying(g, 0, old.count))
    item = tensor(g, old.value.dtype, old.shape(length))
    position = places and _position(g, old, places)
    made = g.node("SequenceInsert", old.value, item, position, like=_like(old.value, item.is_exact))
    changes = zip(old.lengths, places or old.count, length, strict=True)
    return Sequence(made, [[*lengths[:at], new, *lengths[at:]] for lengths, at, new in changes])


def _erase(g, old):
    old = old if min(old.count) > 1 else _insert(g, old)
    last = old.count.map(lambda n: n - 1)
    places = g.maybe(varying(g, 0, last))
    made = g.node("SequenceErase", old.value, places and _position(g, old, places), like=_like(old.value))
    return Sequence(made, [[*each[:at], *each[at + 1 :]] for each, at in zip(old.lengths, places or last, strict=True)])


def _map(g, old):
    """The body adds a tensor from the outer scope, one that it is passed, or one from a second sequence."""
    x = old.value
    term = g.choice([x, tensor(g, x.dtype, g.narrowed(old.shape(1)))])
    is_passed = term is x or g.chance()
    with g.branch() as nodes:
        formals = [g.define("i", y.dtype, y.shape, is_exact=y.is_exact) for y in [x, term][: 1 + is_passed]]
        is_exact = x.is_exact and term.is_exact and x.dtype != F16
        results = [g.node("Add", formals[0], formals[1] if is_passed else term, like=[(x.dtype, x.shape, is_exact)])]
        if g.chance(0.3):
            results.append(g.node("Neg", results[0], like=[same(results[0])]))
    like = _like(x, is_exact) * len(results)
    made = g.node("SequenceMap", *[x, term][: len(formals)], body=subgraph(nodes, formals, results), like=like)
    return Sequence(g.choice(made) if len(results) > 1 else made, old.lengths)


def _append_in_a_loop(g, old):
    """As an exporter writes `items.append(item)` in a `for`."""
    trips, length = varying(g, 0, 3), varying(g, 1, 2)
    with g.branch() as nodes:
        trip, going = g.share(g.define("i", I64, ())), g.define("i", BOOL, ())
        fill(g)
        item = g.operand(old.value.dtype, old.shape(length))
        like = _like(old.value, item.is_exact)
        state = g.define("s", item.dtype, old.value.shape, is_exact=like[0][2], container="sequence")
        results = [g.node("Identity", going), g.node("SequenceInsert", state, item, like=like)]
    body = subgraph(nodes, [trip, going, state], results, [trip, going])
    made = g.node("Loop", integer(g, trips), g.constant(True, BOOL), old.value, body=body, like=like)
    return Sequence(made, [old.lengths[s] + [length[s]] * trips[s] for s in SCENARIOS])


def _at(g, sequence):
    places, x = varying(g, 0, sequence.count.map(lambda n: n - 1)), sequence.value
    shape = sequence.shape(Extent(each[at] for each, at in zip(sequence.lengths, places, strict=True)))
    return g.node("SequenceAt", x, _position(g, sequence, places), like=[(x.dtype, shape, x.is_exact)])


def _length(g, sequence):
    return g.node("SequenceLength", sequence.value, like=[(I64, (), True)])


def _concat(g, sequence):
    x = sequence.value
    if all(len(set(each)) == 1 for each in sequence.lengths) and g.chance(0.7):
        axis, shape = g.randint(0, x.rank), sequence.shape(Extent(each[0] for each in sequence.lengths))
        like = [(x.dtype, (*shape[:axis], sequence.count, *shape[axis:]), x.is_exact)]
        return g.node("ConcatFromSequence", x, axis=g.signed(axis, x.rank + 1), new_axis=1, like=like)
    like = [(x.dtype, sequence.shape(Extent(map(sum, sequence.lengths))), x.is_exact)]
    return g.node("ConcatFromSequence", x, axis=g.signed(sequence.axis, x.rank), new_axis=g.maybe(0), like=like)


MAKERS = {"SequenceEmpty": _empty, "SequenceConstruct": _construct, "SplitToSequence": _split}
CHANGERS = {"SequenceInsert": _insert, "SequenceErase": _erase, "SequenceMap": _map}
READERS = {"SequenceAt": _at, "SequenceLength": _length, "ConcatFromSequence": _concat}


def _is_item(x):
    return 0 < x.rank < 5 and is_filled(x.shape)


@recipe(" ".join(MAKERS | CHANGERS | READERS), NUMBERS, where=_is_item, indirect=True, weight=RARE)
def sequence(g, op, x):
    """An earlier version is read last, to show that a change has left it alone."""
    versions = [MAKERS.get(op, g.choice([*MAKERS.values()]))(g, x)]
    changes = [_insert, _erase, *[_append_in_a_loop] * (g.opset >= 13), *[_map] * (g.opset >= 17)]
    for change in [*g.choices(changes, k=g.randint(0, 2)), *([CHANGERS[op]] if op in CHANGERS else [])]:
        versions.append(change(g, versions[-1]))
    return [READERS.get(op, _concat)(g, versions[-1]), g.choice([*READERS.values()])(g, g.choice(versions))]


def _choose(g, condition, then, otherwise):
    """An If whose branches are what the two functions add."""
    graphs = {}
    for name, build in {"then_branch": then, "else_branch": otherwise}.items():
        with g.branch() as nodes:
            result = build()
        graphs[name] = subgraph(nodes, [], [result])
    return g.node("If", condition, like=[(*same(result), result.container)], **graphs)


@recipe("Optional OptionalGetElement OptionalHasElement", ANY, indirect=True, weight=RARE)
def optional(g, op, x):
    """It holds a tensor or a sequence, always, never, or as a condition has it."""
    held = g.node("SequenceConstruct", x, like=_like(x)) if g.chance(0.3) else x
    like = [(*same(x), f"optional {held.container}".strip())]

    def full():
        return g.node("Optional", held, like=like)

    def empty():
        return g.node("Optional", type=type_of(x.dtype, held.container), like=like)

    def element(source):
        got = g.node("OptionalGetElement", source, like=[(*same(x), held.container)])
        return g.node("SequenceAt", got, g.constant(0, I64), like=[same(x)]) if held.container else got

    def has_element(source):
        return g.node("OptionalHasElement", source, like=[(BOOL, (), True)])

    if g.opset >= 18 and op != "Optional" and g.chance(0.3):  # A tensor counts as present, and no input as absent.
        return element(held) if op == "OptionalGetElement" else has_element(g.maybe(held))
    if op == "OptionalGetElement" and g.chance():
        return element(full())
    maybe = _choose(g, any_condition(g)[0], full, empty) if g.opset >= 16 and g.chance() else g.choice([full, empty])()
    is_present, default = has_element(maybe), g.fresh(x.dtype, x.shape)
    return [
        _choose(g, is_present, lambda: element(maybe), lambda: g.node("Identity", default, like=[same(x)])),
        is_present,
    ]
