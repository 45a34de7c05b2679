"""The command line of `python -m tenon.serve`."""

import argparse
import importlib.util
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import thread_count
from ..onnx import Model
from ._settings import Endpoints, Settings, Signature

BACKEND = "tenon.serve._backend"
DEFAULT_MAX_BATCH = 32


def positive(text: str) -> int:
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return value


def not_negative(text: str) -> int:
    return int(text) and positive(text)


def filler(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    return name, float(value)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m tenon.serve", description="Serves an ONNX model over KServe v2.")
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("--name", help="what clients call it; by default the file's name, less its ending")

    add = parser.add_argument_group("running it").add_argument
    add("--device", action="append", help="where it runs; repeat it for several; by default auto")
    add("--instances", type=positive, default=1, help="copies of the model on each device; by default 1")
    add("--threads", type=positive, help="for each instance; by default they share out the CPUs")
    add("--precision", choices=["float32", "tf32", "bfloat16", "float16"], default="float32")
    add("--weight-bits", type=int, choices=[4, 5, 6, 8], help="quantise the float matrices as they load")
    add("--int8-activations", action="store_true", help="let products with quantised matrices round their inputs")
    add("--exact", action="store_true", help="exact mode, in which an answer does not depend on its batch")
    add("--memory-limit", type=positive, metavar="BYTES", help="for each instance")

    add = parser.add_argument_group("batching and limits").add_argument
    add("--max-batch", type=positive, help="rows of a batch; by default 32, if the first axis is named as a batch")
    add("--max-delay-us", type=not_negative, default=0, help="how long a request may wait for company; by default 0")
    add("--pad", type=filler, nargs="*", metavar="INPUT=VALUE", help="batch unequal lengths; pads with 0 or as given")
    add("--max-queue", type=positive, default=256, help="waiting requests, past which more are refused; by default 256")
    add("--max-request-bytes", type=positive, default=64 << 20, metavar="BYTES", help="by default 64 MiB")

    add = parser.add_argument_group("listening").add_argument
    add("--host", default="127.0.0.1", help="by default the loopback address")
    add("--http-port", type=positive, default=8000)
    add("--grpc-port", type=positive, default=8001)
    add("--metrics-port", type=positive, default=8002)
    return parser


def settings_from(arguments: argparse.Namespace) -> Settings:
    options = {"precision": arguments.precision, "exact": arguments.exact}
    signature = Signature.of(Model(arguments.model, "cpu", optimization="none", **options))
    options |= {"weight_bits": arguments.weight_bits, "int8_activations": arguments.int8_activations}
    devices = (arguments.device or ["auto"]) * arguments.instances
    threads = arguments.threads or max(1, thread_count() // len(devices))
    return Settings(
        path=os.fspath(arguments.model.absolute()),
        name=arguments.name or re.sub(r"[^\w.-]", "_", arguments.model.stem, flags=re.ASCII),
        signature=signature,
        devices=devices,
        options=options | {"threads": threads, "memory_limit": arguments.memory_limit},
        max_batch=arguments.max_batch or (DEFAULT_MAX_BATCH if signature.names_a_batch() else 0),
        max_delay_us=arguments.max_delay_us,
        fillers=None if arguments.pad is None else dict(arguments.pad),
        max_queue=arguments.max_queue,
        max_request_bytes=arguments.max_request_bytes,
    )


def main(words: Sequence[str] | None = None, backend: str = BACKEND) -> int | str:
    """Gives the exit status. `backend` is the module that has the class TritonPythonModel."""
    arguments = make_parser().parse_args(words)
    if importlib.util.find_spec("pytriton") is None:
        return 'tenon.serve needs Triton: pip install "tenon-runtime[serve]"'
    from ._triton import serve

    try:
        settings = settings_from(arguments)
    except (OSError, NotImplementedError, ValueError) as error:
        return f"Cannot serve {arguments.model}: {error}"
    if not settings.max_batch:
        print("Requests run one by one. If every first axis is a batch, pass --max-batch.", file=sys.stderr)
    endpoints = Endpoints(arguments.host, arguments.http_port, arguments.grpc_port, arguments.metrics_port)
    return serve(settings, endpoints, backend)
