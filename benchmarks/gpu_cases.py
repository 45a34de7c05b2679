"""The cases of rows E1 and E2, and where their files are kept."""

import dataclasses
from pathlib import Path

from zoo.catalog import CLASSIFIERS


@dataclasses.dataclass(frozen=True)
class Case:
    network: str
    batch: int
    length: int = 0  # In tokens, if the network takes any.

    @property
    def size(self) -> str:
        return f"{self.batch}x{self.length}" if self.length else str(self.batch)

    @property
    def name(self) -> str:
        return f"{'E2' if self.network in CLASSIFIERS else 'E1'} {self.network} {self.size}"

    @staticmethod
    def parse(name: str) -> "Case":
        network, size = name.split()[-2:]
        return Case(network, *map(int, size.split("x")))

    def model(self, cache: Path) -> Path:
        return cache / f"{self.network}.onnx"

    def inputs(self, cache: Path) -> Path:
        return cache / f"{self.network}-{self.size}-inputs.npz"

    def reference(self, cache: Path) -> Path:
        """It holds `expected`, eager PyTorch's own `error` in float16, and a run's floating-point `operations`."""
        return cache / f"{self.network}-{self.size}-reference.npz"


CASES = [
    *(Case("bert-base", *size) for size in ((1, 128), (32, 128), (8, 512))),
    Case("vit-b16", 64),
    Case("whisper-tiny-encoder", 1),
    *(
        Case(name, batch)
        for batch in (64, 1)
        for name in ("resnet-50", "mobilenet-v3", "convnext-t", "efficientnet-b0")
    ),
]
