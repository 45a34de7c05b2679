"""Meson runs `build` whenever the table or a template changes. `./dev generate` runs `docs`."""

import argparse
from pathlib import Path

from . import c, conformance, cpp, docs, onnx, python, table
from .text import expand

ROOT = Path(__file__).resolve().parents[2]


def sources(families: list[table.Family]) -> dict[str, str]:
    """By their paths in the build folder. Each lies where the target that includes it already looks."""
    declarations = {
        "ops/include/tenon/ops/activation.hpp": cpp.declarations(families, "activation.hpp"),
        "ops/include/tenon/ops/elementwise.hpp": cpp.declarations(families, "elementwise.hpp"),
        "ops/private/ops/compose_elementwise.hpp": cpp.compositions(families),
        "bindings/c/include/tenon/tenon.h": c.declarations(families),
    }
    return {path: expand((ROOT / f"{path}.in").read_text(), text) for path, text in declarations.items()} | {
        "ops/elementwise_ops.inc": cpp.definitions(families),
        "bindings/c/ops.inc": c.definitions(families),
        "bindings/python/ops.inc": python.bindings(families),
        "onnx/plain_operators.inc": onnx.operators(families),
        "onnx/left_out_operators.inc": "",  # None are, unless tools/choose_operators.py runs.
        "tests/elementwise_ops.inc": conformance.elementwise_ops(families),
        "tests/reductions.inc": conformance.reductions(families),
    }


def write(folder: Path, files: dict[str, str]) -> None:
    """A file that would not change keeps its date, so that nothing is compiled again for it."""
    for name, text in files.items():
        path = folder / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="opgen", description=__doc__)
    parser.add_argument("what", choices=["build", "docs"])
    parser.add_argument("folder", type=Path, help="where to write")
    arguments = parser.parse_args()
    try:
        families = table.load(ROOT / "ops" / "ops.toml")
    except ValueError as error:
        parser.exit(1, f"ops/ops.toml: {error}\n")
    write(arguments.folder, sources(families) if arguments.what == "build" else docs.pages(families, ROOT))


main()
