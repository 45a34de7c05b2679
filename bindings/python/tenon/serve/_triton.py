"""Writes a model repository, and runs on it the server that nvidia-pytriton carries.

That package's own `bind` is not used. Its callables share one process, get only requests of one shape, and can fail
only a whole batch.
"""

import ctypes
import os
import pickle
import secrets
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import text_format
from pytriton.utils import distribution
from tritonclient.grpc.model_config_pb2 import ModelConfig
from tritonclient.utils import np_to_triton_dtype

from ._settings import Endpoints, Settings, Spec

SERVER = distribution.get_root_module_path() / "tritonserver"
PR_SET_PDEATHSIG = 1
# These parts of the protocol can write files and map memory, so they ask for a key that nobody has.
CLOSED = "shared-memory,model-repository,trace,logging"


def config_of(settings: Settings) -> Any:
    def described(name: str, spec: Spec) -> dict[str, Any]:
        dims = [extent if isinstance(extent, int) else -1 for extent in spec.shape[bool(settings.max_batch) :]]
        fields = {"name": name, "data_type": f"TYPE_{np_to_triton_dtype(np.dtype(spec.dtype))}", "dims": dims or [1]}
        return fields if dims or not settings.max_batch else fields | {"reshape": {"shape": []}}

    # A ragged input lets Triton hand over requests of any shapes together.
    inputs = [described(*each) for each in settings.signature.inputs.items()]
    return ModelConfig(
        backend="python",
        max_batch_size=settings.max_batch,
        input=[fields | {"allow_ragged_batch": -1 in fields["dims"]} for fields in inputs],
        output=[described(*each) for each in settings.signature.outputs.items()],
        instance_group=[{"name": str(i), "count": 1, "kind": "KIND_CPU"} for i in range(len(settings.devices))],
        dynamic_batching={
            "max_queue_delay_microseconds": settings.max_delay_us,
            "default_queue_policy": {"max_queue_size": settings.max_queue},
        },
    )


def write_model(folder: Path, settings: Settings, backend: str) -> None:
    (folder / "1").mkdir(parents=True)
    script = f"import sys\nsys.path[:0] = {sys.path!a}\nfrom {backend} import TritonPythonModel\n"
    (folder / "1" / "model.py").write_text(script)
    (folder / "config.pbtxt").write_text(text_format.MessageToString(config_of(settings)), "utf-8")
    (folder / "settings.pickle").write_bytes(pickle.dumps(settings))


def link_python_backend(folder: Path) -> None:
    """The package has a stub for each version of Python, and Triton looks for one beside the backend."""
    folder.mkdir(parents=True)
    stub = distribution.get_stub_path(sysconfig.get_python_version())
    for file in [*(SERVER / "backends" / "python").iterdir(), stub]:
        (folder / file.name).symlink_to(file)


def command_for(workspace: Path, endpoints: Endpoints) -> list[str]:
    lock = f"{CLOSED}:key={secrets.token_hex()}"
    options = {
        "model-repository": workspace / "models",
        "backend-directory": workspace / "backends",
        "backend-config": f"python,shm-region-prefix-name={workspace.name}",
        "http-restricted-api": lock,
        "grpc-restricted-protocol": lock,
        "pinned-memory-pool-byte-size": 0,
        **{f"{kind}-address": endpoints.host for kind in ("http", "grpc", "metrics")},
        **{f"{kind}-port": getattr(endpoints, f"{kind}_port") for kind in ("http", "grpc", "metrics")},
    }
    flags = (f"--{name}={value}" for name, value in options.items())
    return [str(SERVER / "bin" / "tritonserver"), "--disable-auto-complete-config", *flags]


def environment() -> dict[str, str]:
    """The instances embed this Python. They ignore its variables, and find its standard library by the PATH."""
    libraries = [os.environ.get("LD_LIBRARY_PATH"), distribution.get_libs_path(), sysconfig.get_config_var("LIBDIR")]
    return os.environ | {
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, filter(None, libraries))),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
    }


def serve(settings: Settings, endpoints: Endpoints, backend: str) -> int:
    """Until SIGTERM or SIGINT, after which Triton answers what it has accepted."""
    prctl = ctypes.CDLL(None).prctl
    with tempfile.TemporaryDirectory(prefix="tenon-serve-") as workspace:
        write_model(Path(workspace, "models", settings.name), settings, backend)
        link_python_backend(Path(workspace, "backends", "python"))
        server = subprocess.Popen(
            command_for(Path(workspace), endpoints),
            env=environment(),
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM),
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: server.terminate())
        return server.wait()
