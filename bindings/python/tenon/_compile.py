import functools
from collections.abc import Callable, Sequence
from typing import Any

from ._core import Tensor, _Recordings


def _listed(what: str, values: object) -> list[Tensor]:
    items: list[Any] = [] if values is None else list(values) if isinstance(values, tuple | list) else [values]
    for item in items:
        if not isinstance(item, Tensor):
            raise TypeError(f"compile: {what} must be tensors, not {type(item).__name__}")
    return items


def compile(function: Callable[..., Any], /, *, capacity: int = 16) -> Callable[..., Any]:
    """Records `function` once for each set of shapes, strides, dtypes and device, and replays it from then on.

    It takes tensors, and returns a tensor, a tuple or list of them, or None. The result also takes `out=`, to write
    into tensors that are there already. At most `capacity` recordings are kept.
    """
    form: type | None = None

    def on_lists(inputs: list[Tensor]) -> list[Tensor]:
        nonlocal form
        results = function(*inputs)
        listed = _listed("the results", results)
        if form is not None and form is not type(results):
            raise TypeError(f"compile: the function returns both {form.__name__} and {type(results).__name__}")
        form = type(results)
        return listed

    recordings = _Recordings(on_lists, capacity)

    @functools.wraps(function)
    def compiled(*inputs: Tensor, out: Tensor | Sequence[Tensor] | None = None) -> Any:
        if out is not None:
            recordings.into(_listed("the inputs", inputs), _listed("the outputs", out))
            return out
        results = recordings.call(_listed("the inputs", inputs))
        if form is Tensor:
            return results[0]
        return None if form is None or form is type(None) else getattr(form, "_make", form)(results)

    return compiled
