"""Starts `tenon.serve` on free ports of the loopback address, for its benchmark and its tests."""

import contextlib
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    addresses: dict[str, str]  # Of http, grpc and metrics.

    def get(self, kind: str, path: str) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.addresses[kind]}/{path}") as response:
            return str(response.read().decode())

    def await_ready(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.get("http", "v2/health/ready")
                self.get("metrics", "metrics")
                return
            time.sleep(0.1)
        raise RuntimeError("the server did not start")


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def serving(model: Path, *options: object, start: Sequence[str] = ("-m", "tenon.serve")) -> Iterator[Server]:
    """The model's name is "model". Triton's log goes to standard error."""
    ports = dict(zip(("http", "grpc", "metrics"), free_ports(3), strict=True))
    flags = [f"--{kind}-port={port}" for kind, port in ports.items()]
    command = [sys.executable, *start, str(model), "--name=model", *flags, *map(str, options)]
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        try:
            server = Server(process, {kind: f"127.0.0.1:{port}" for kind, port in ports.items()})
            server.await_ready()
            yield server
        finally:
            process.terminate()
