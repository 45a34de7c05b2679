"""The tests of `./dev cross`, which builds for AArch64 and says where qemu is."""

import os
from functools import partial
from pathlib import Path

import minilm
import pytest
from conftest import BUILD, ROOT, succeed
from exact_hashes import NAMES, Hasher

QEMU = os.environ["MESON_EXE_WRAPPER"]


def test_conformance() -> None:
    succeed(QEMU, BUILD / "tests/conformance", "--device", "cpu", "~[large]")


@pytest.mark.parametrize("limit", ["", "neon", "avx2", "sse2"])
def test_cpu_uses_neon_whatever_the_limit(limit: str) -> None:
    assert "Testing cpu (NEON, " in succeed(QEMU, BUILD / "tests/conformance", "--list-tags", TENON_CPU_ISA=limit)


def test_minilm_agrees_with_onnx_runtime(tmp_path: Path) -> None:
    minilm.require_agreement(partial(succeed, QEMU, BUILD / "tests/run-model"), tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_exact_mode_gives_this_machines_hash(name, tmp_path):
    hasher = Hasher(name, tmp_path)
    emulated = QEMU, BUILD / "tests/run-exactly"
    expected = hasher(program=[ROOT / "build/tests/run-exactly"])
    assert [hasher(program=emulated), hasher(program=emulated, batch=7, threads=3)] == [expected] * 2
