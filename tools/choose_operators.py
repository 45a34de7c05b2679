"""Copies the ONNX operators' source with only some entries left in each family's table, for -Donnx_operators.

Nothing then refers to the code of the others, so the compiler and the linker drop it.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# What loading makes of other operators. Constant is the reader's own, and in no table.
ALWAYS_KEPT = {"Constant", "Gelu", "Identity", "Swish"}
INNER_PREFIX = "tenon."
COPY_PREFIX = "chosen_"

TABLE = re.compile(r"^Operators \w+Operators\(\) \{$.*?^  return \{", re.MULTILINE | re.DOTALL)
ENTRY = re.compile(r'\{"([\w.]+)",')
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|//.*|[{}]')
PREAMBLE = "".join(
    f'#pragma GCC diagnostic ignored "-Wunused-{kind}"\n' for kind in ("function", "variable", "but-set-variable")
)


class Entry(NamedTuple):
    name: str
    start: int
    end: int


def end_of_braces(source: str, start: int) -> int:
    depth = 0
    for token in TOKEN.finditer(source, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    raise ValueError("a brace is not closed")


def entries(path: Path) -> Iterator[Entry]:
    """Those of the table that ends a family's file. An .inc file is all entries."""
    source = path.read_text(encoding="utf-8")
    table = TABLE.search(source)
    position = table.end() if table else 0 if path.suffix == ".inc" else len(source)
    while found := ENTRY.search(source, position):
        position = end_of_braces(source, found.start())
        position += source.startswith(",", position)
        yield Entry(found[1], found.start(), position)


def without(path: Path, names: set[str]) -> str:
    """Its lines keep their numbers."""
    source = path.read_text(encoding="utf-8")
    for name, start, end in reversed(list(entries(path))):
        if name in names:
            source = source[:start] + "\n" * source.count("\n", start, end) + source[end:]
    source = re.sub(r'(?<=#include ")(?=\w+_operators\.inc")', COPY_PREFIX, source)
    return source if path.suffix == ".inc" else f'{PREAMBLE}#line 1 "{path}"\n{source}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the build folder that has plain_operators.inc; the copies go there")
    parser.add_argument("names", help="of the operators to keep, with commas between")
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    sources = [*arguments.sources, arguments.folder / "plain_operators.inc"]
    known = {entry.name for path in sources for entry in entries(path)}
    kept = set(arguments.names.split(",")) | ALWAYS_KEPT
    if unknown := sorted(kept - known - ALWAYS_KEPT):
        parser.exit(1, f"onnx_operators: Tenon has no operator named {', '.join(unknown)}\n")
    left_out = {name for name in known - kept if not name.startswith(INNER_PREFIX)}

    files = {path.name: without(path, left_out) for path in sources}
    files["left_out_operators.inc"] = "".join(f'"{name}",\n' for name in sorted(left_out))
    for name, text in files.items():
        target = arguments.folder / (COPY_PREFIX + name)
        if not target.exists() or target.read_text(encoding="utf-8") != text:  # Or it would be compiled again.
            target.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
