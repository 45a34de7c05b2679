"""A script in a process of its own, which takes requests as lines and answers each with a line of JSON."""

import contextlib
import functools
import json
import os
import select
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from zoo.agreement import Failure


class Worker(contextlib.AbstractContextManager["Worker"]):
    def __init__(self, script: str, *arguments: object, environment: dict[str, str] | None = None) -> None:
        self.script = script
        command = [sys.executable, str(Path(__file__).with_name(script)), *map(str, arguments)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            with contextlib.suppress(BrokenPipeError):
                pipe.close()

    def receive(self, patience: float | None = None) -> Any:
        """Ends the process if it has not answered within `patience` seconds."""
        assert self.process.stdout
        if patience is not None and not select.select([self.process.stdout], [], [], max(patience, 0))[0]:
            self.stop()
            raise Failure(f"{self.script} took too long")
        if not (line := self.process.stdout.readline()):
            raise Failure(f"{self.script} ended with status {self.process.wait()}")
        return json.loads(line)

    def ask(self, request: str) -> Any:
        print(request, file=self.process.stdin, flush=True)
        return self.receive()


@functools.cache
def claim_output() -> TextIO:
    """Keeps the standard output for answers. What libraries print goes to the standard error from then on."""
    output = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return output


def answer(**values: Any) -> None:
    print(json.dumps(values), file=claim_output(), flush=True)


def requests() -> Iterator[str]:
    return map(str.strip, iter(sys.stdin.readline, ""))
