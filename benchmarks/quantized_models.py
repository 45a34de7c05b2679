"""Row Q3: int8 models from ONNX on the CPU, beside ONNX Runtime and beside Tenon's own float32."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
from cases import THREADS
from cpu_models import fetch
from options import positive, thread_counts
from scoreboard import Scoreboard, select, shared_options
from turns import ONNXRUNTIME, TENON, take_turns
from zoo.agreement import Criterion
from zoo.catalog import MODELS, QUANTIZED_MODELS, TIMED_MODELS, QuantizedModel
from zoo.compare import compare_quantized
from zoo.folder import ModelFolder

TOKENS = 128
# The first three are the row. The others show that int8 is faster than float32 where it has less to gain.
CASES = {
    "Q3 minilm": QUANTIZED_MODELS["minilm-int8"],
    "Q3 resnet-18": QUANTIZED_MODELS["resnet-18-qdq"],
    "Q3 resnet-50": QuantizedModel("resnet-50-qdq", "resnet-50", "quantized:static", {"form": "QDQ"}),
    "Q3+ mobilenet-v2": QuantizedModel("mobilenet-v2-qdq", "mobilenet-v2", "quantized:static", {"form": "QDQ"}),
    "Q3+ efficientnet-b0": QuantizedModel(
        "efficientnet-b0-qdq", "efficientnet-b0", "quantized:static", {"form": "QDQ"}
    ),
    "Q3+ minilm-4-bit": QUANTIZED_MODELS["minilm-4-bit"],
}
# `compare_quantized` has checked the results, which differ by the noise of rounding.
UNCHECKED = Criterion(np.inf)
SIDES = [dataclasses.replace(side, criterion=UNCHECKED) for side in (TENON, ONNXRUNTIME)]
FLOAT32 = dataclasses.replace(SIDES[0], name="Tenon, float32", file="float.onnx")


def at_full_length(folder: ModelFolder) -> None:
    if "input_ids" in (inputs := folder.inputs(0)):
        folder.save_inputs([{name: np.resize(x, (1, TOKENS)) for name, x in inputs.items()}, folder.inputs(1)])


def main() -> None:
    parser = shared_options(__doc__)
    most = min(8, THREADS)
    parser.add_argument("--threads", type=thread_counts, default=f"1,{most}", help=f"by default 1,{most}")
    parser.add_argument("--turns", type=positive, default=3, help="how many each side takes; 3 by default")
    arguments = parser.parse_args()
    cases = select(parser, arguments, CASES)
    board = Scoreboard(arguments)
    sources = fetch(sorted({model.source for model in cases.values()}), MODELS | TIMED_MODELS)
    for name, model in cases.items():
        with board.attempt(name), tempfile.TemporaryDirectory() as scratch:
            folder = model.quantize(sources[model.source], ModelFolder(Path(scratch)))
            at_full_length(folder)
            closeness = compare_quantized(folder, "cpu", most).error
            for threads in arguments.threads:
                timings = take_turns(folder, [*SIDES[: 1 + board.times_peer], FLOAT32], threads, arguments.turns)
                floats = timings.pop(FLOAT32.name).seconds
                gain = f"{floats / timings[TENON.name].seconds:.2f}× float32's {floats * 1e3:.3g} ms"
                board.add(f"{name} cpu:{threads}", timings, f"{gain}; {closeness:.2f} of the peer's error")
    board.finish()


if __name__ == "__main__":
    main()
