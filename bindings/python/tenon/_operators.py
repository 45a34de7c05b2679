from collections.abc import Callable
from typing import Any

from ._arrays import asarray
from ._core import Tensor


def call(
    function: Callable[..., Any], node: str, inputs: list[Tensor | None], attributes: dict[str, Any]
) -> list[Tensor]:
    """Calls an application's ONNX operator, which gives one array or tensor, or a tuple of them."""
    try:
        results = function(*inputs, **attributes)
        return [asarray(result) for result in (results if isinstance(results, tuple) else [results])]
    except Exception as error:
        error.add_note(f"In the {node}")
        raise
