"""Exact mode on whole models, and its options. tests/conformance/exact.cpp has the ops."""

import os
import sys

import numpy as np
import onnx
import pytest
import tenon
from accuracy import require_close
from conftest import BUILD, ROOT, run, succeed
from exact_hashes import NAMES, Hasher
from onnx_support import load, to_numpy
from random_graphs.case import walk
from random_graphs.generate import generate
from random_graphs.values import F64
from test_random_graphs import COUNT, FIRST_SEED, QUICK_COUNT, require_all_right, tenon_on

CPU_SETTINGS = [{"threads": 3}, {"threads": 16}, {"isa": "avx2"}, {"isa": "sse2", "threads": 3}, {"batch": 7}]
CPU_SETTINGS += [{"batch": 7, "threads": 16, "isa": "avx2"}]


@pytest.fixture(scope="module", params=NAMES)
def hasher(request, tmp_path_factory):
    return Hasher(request.param, tmp_path_factory.mktemp(request.param))


def test_a_model_has_one_hash_on_the_cpu_and_is_as_accurate(hasher):
    assert [hasher(**setting) for setting in CPU_SETTINGS] == [hasher()] * len(CPU_SETTINGS)
    exact, default = hasher.results(), hasher.results(mode="default")
    for name in exact:
        require_close(exact[name], default[name], 1e-4)


def test_the_default_mode_has_several_hashes(hasher):
    assert len({hasher(mode="default", **setting) for setting in [{}, {"isa": "sse2"}, {"batch": 7}]}) > 1


def test_a_model_has_that_hash_on_cuda(gpu, hasher):
    assert [hasher(device="cuda", batch=batch) for batch in (1, 7)] == [hasher()] * 2
    assert hasher(device="cuda", mode="default") != hasher(mode="default")


def exact_bits(seed, device):
    """Those of a random graph's outputs, with one pattern for NaN. None if exact mode refuses its float64."""
    case = generate(seed)
    try:
        model = load(case.model(), device, exact=True)
        outputs = [to_numpy(x.to("cpu")) for inputs in case.runs for _, x in sorted(model.run(inputs).items())]
    except NotImplementedError as error:
        assert "no exact kernel for float64" in str(error)
        return None
    return [(np.where(np.isnan(x), np.nan, x) if x.dtype.kind == "f" else x).tobytes().hex() for x in outputs]


def seeds():
    return range(FIRST_SEED, FIRST_SEED + (COUNT or QUICK_COUNT))


def test_random_graphs_have_the_same_bits_on_cuda(gpu):
    on_cpu = {seed: exact_bits(seed, "cpu") for seed in seeds()}
    assert sum(bits is None for bits in on_cpu.values()) < len(on_cpu) / 10
    differing = [seed for seed, bits in on_cpu.items() if exact_bits(seed, "cuda") != bits]
    assert not differing, {seed: {node.op_type for node in walk(generate(seed).nodes)} for seed in differing}


def test_random_graphs_have_the_same_bits_on_the_narrowest_vectors():
    script = "from test_exact import *\nfor seed in seeds(): print(exact_bits(seed, 'cpu'))"
    path = os.pathsep.join(map(str, [ROOT / "tests", ROOT / "benchmarks", BUILD / "bindings" / "python"]))
    narrow = succeed(sys.executable, "-c", script, PYTHONPATH=path, TENON_CPU_ISA="sse2").splitlines()
    assert [seed for seed, bits in zip(seeds(), narrow, strict=True) if str(exact_bits(seed, "cpu")) != bits] == []


def test_random_graphs_are_right(tmp_path):
    offsets = [i for i, seed in enumerate(seeds()) if all(x.dtype != F64 for x in generate(seed).values.values())]
    assert len(offsets) > len(seeds()) / 3
    require_all_right(tenon_on("cpu", exact=True), offsets, tmp_path)


@pytest.fixture
def softmax():
    return onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17]> g (float[n] x) => (float[n] y) { y = Softmax(x) }'
    )


def test_the_scope_the_option_and_the_flag_agree(softmax, tmp_path):
    x = np.random.default_rng(0).standard_normal(3000, np.float32)
    with tenon.ExactScope():
        expected = np.asarray(tenon.softmax(tenon.asarray(x, device="cpu")))
        loaded_within = load(softmax)
    assert not np.array_equal(load(softmax).run({"x": x})["y"], expected)
    for model in (loaded_within, load(softmax, exact=True)):
        assert np.array_equal(model.run({"x": x})["y"], expected)
    onnx.save(softmax, tmp_path / "model.onnx")
    np.savez(tmp_path / "x.npz", x=x)
    files = "--inputs", tmp_path / "x.npz", "--output", tmp_path / "y.npz"
    succeed("cli/tenon", "run", tmp_path / "model.onnx", "--exact", "--backend", "cpu", *files)
    assert np.array_equal(np.load(tmp_path / "y.npz")["y"], expected)


def test_nothing_is_silently_inexact(softmax):
    x = {"x": np.ones(3, "f4")}
    default = load(softmax)
    with tenon.ExactScope(), pytest.raises(NotImplementedError, match="was not loaded in exact mode"):
        default.run(x)
    with pytest.raises(ValueError, match="cannot leave the precision of products to the backend"):
        load(softmax, exact=True, precision="tf32")
    with pytest.raises(NotImplementedError, match="reference has no exact mode"):
        load(softmax, "reference", exact=True).run(x)


def test_conform_checks_exact_mode_only_when_asked():
    assert ", 0 failed, 0 unsupported or skipped" in succeed("cli/tenon", "conform", "cpu", "--exact")
    refused = run("cli/tenon", "conform", "reference", "--exact")
    assert refused.returncode != 0
    assert "reference has no exact mode" in refused.stdout
