"""Runs real models in Tenon and in ONNX Runtime, requires the same values, and reports their speed and memory."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from options import positive

from . import report, twins
from .catalog import CACHE, MODELS, QUANTIZED_MODELS
from .compare import Comparison, compare, compare_quantized
from .folder import ModelFolder

# Each model's name, and that of the twin that it needs.
TWINS = {name: name for name in MODELS} | {name: model.source for name, model in QUANTIZED_MODELS.items()}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev models", description=__doc__, epilog=f"Models: {', '.join(TWINS)}")
    parser.add_argument("names", nargs="*", metavar="NAME", help="a model, or words of a name: whisper, dynamo")
    parser.add_argument("--device", default="cpu", help="Tenon's device; ONNX Runtime runs on the CPU")
    parser.add_argument("--threads", type=positive, default=1, help="for each runtime; 1 by default")
    parser.add_argument("--check", action="store_true", help="compare the values, and time nothing")
    parser.add_argument("--twins", type=Path, metavar="ARCHIVE", help="run the seeded twins that a bundle holds")
    parser.add_argument("--jobs", type=positive, default=1, help="how many twins to check at once")
    parser.add_argument("--publish", action="store_true", help="rewrite the table in docs/models.md, if all pass")
    arguments = parser.parse_args()
    if arguments.publish and (arguments.names or arguments.check or arguments.twins):
        parser.error("--publish times every real model, so it takes no names, --check or --twins")
    if arguments.jobs > 1 and not (arguments.twins and arguments.check):
        parser.error("--jobs needs --twins and --check")
    return arguments


def select(wanted: list[str], available: list[str]) -> list[str]:
    """A whole name means that model alone."""
    selected = set() if wanted else set(available)
    for words in wanted:
        matches = [words] if words in available else [name for name in available if f"-{words}-" in f"-{name}-"]
        if not matches:
            sys.exit(f"No model is named {words}. There are: {', '.join(available)}")
        selected.update(matches)
    return [name for name in available if name in selected]


def run(name: str, arguments: argparse.Namespace, unpacked: Path) -> Comparison | str:
    """The comparison, or why it failed."""
    settings = arguments.device, arguments.threads, not arguments.check
    try:
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            twin = arguments.twins and twins.fill(unpacked / TWINS[name], ModelFolder(Path(first)))
            if name in MODELS:
                return compare(twin or MODELS[name].fetch(CACHE), MODELS[name].criterion, *settings)
            model = QUANTIZED_MODELS[name]
            folder = model.quantize(twin, ModelFolder(Path(second))) if twin else model.fetch(CACHE)
            return compare_quantized(folder, *settings)
    except Exception as error:  # Whatever the hub or an exporter raises, the other models still run.
        return f"{type(error).__name__}: {error}"


def main() -> None:
    arguments = parse_arguments()
    passed: dict[str, Comparison] = {}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        unpacked, available = Path(scratch), list(TWINS)
        if arguments.twins:
            twins.unpack(arguments.twins, unpacked)
            if not (available := [name for name, twin in TWINS.items() if (unpacked / twin).exists()]):
                sys.exit(f"{arguments.twins} holds no twins. Run `./dev models` before `./dev bundle`.")
        names = select(arguments.names, available)
        print(report.header(not arguments.check), flush=True)
        each = pool.map if arguments.jobs > 1 else map
        for name, result in zip(names, each(lambda name: run(name, arguments, unpacked), names), strict=True):
            if isinstance(result, str):
                print(f"{name} failed. {result}", file=sys.stderr, flush=True)
            else:
                passed[name] = result
                print(report.row(name, result), flush=True)
    print(f"{len(passed)} of {len(names)} passed.", flush=True)
    if failed := [name for name in names if name not in passed]:
        sys.exit(f"Failed: {', '.join(failed)}")
    if arguments.publish:
        report.publish(passed, arguments.device, arguments.threads)


if __name__ == "__main__":
    main()
