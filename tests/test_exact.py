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
from onnx.reference import ReferenceEvaluator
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
    return parsed("(float[n] x) => (float[n] y) { y = Softmax(x) }")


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
    exact = load(softmax, exact=True)
    compiled = tenon.compile(lambda x: exact.run({"x": x})["y"])
    with pytest.raises(NotImplementedError, match="enters or leaves exact mode"):
        compiled(tenon.ones(3))
    with tenon.ExactScope():
        assert compiled(tenon.ones(4)).tolist() == [0.25] * 4
    with pytest.raises(ValueError, match="cannot leave the precision of products to the backend"):
        load(softmax, exact=True, precision="tf32")
    with pytest.raises(NotImplementedError, match="reference has no exact mode"):
        load(softmax, "reference", exact=True).run(x)


def parsed(graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20, "com.microsoft": 1]> g {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items())
    return model


def drawn(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


QUANTIZED_CONV = "c = QuantizeLinear(x, s, z) d = DequantizeLinear(c, s, z) e = DequantizeLinear(w, s) y = Conv(d, e)"
CODES = {"w": (drawn(16, 8, 3, 3) * 30).astype("i1"), "s": np.float32(0.02), "z": np.uint8(128)}
GEMM = parsed("(float[b, 320] x) => (float[b, 320] y) { y = Gemm(x, w, x) }", w=drawn(320, 320) / 17)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize(
    ("model", "shape", "options", "tolerance"),
    [
        (GEMM, (5, 320), {"weight_bits": 8, "precision": "float16"}, 5e-2),
        (
            parsed(f"(float[b, 8, 9, 9] x) => (float[b, 16, 7, 7] y) {{ {QUANTIZED_CONV} }}", **CODES),
            (3, 8, 9, 9),
            {},
            1e-5,
        ),
        (parsed("(float[b, 257, 1] x) => (float[b, 257, 2] y) { y = DFT(x) }"), (3, 257, 1), {}, 1e-5),
    ],
    ids=["gemm-with-a-residual", "quantised-conv", "dft-of-a-prime"],
)
def test_an_operator_with_several_routes_takes_one_at_any_batch(device, model, shape, options, tolerance):
    x = drawn(*shape)
    whole = to_numpy(load(model, "cpu", exact=True, **options).run({"x": x})["y"])
    require_close(whole, ReferenceEvaluator(model).run(None, {"x": x})[0], tolerance)
    loaded = load(model, device, exact=True, **options)
    assert np.array_equal(np.concatenate([to_numpy(loaded.run({"x": row[None]})["y"]) for row in x]), whole)


@pytest.mark.parametrize("attributes", ["", ", local_window_size = 7", ", smooth_softmax = 1"])
@pytest.mark.parametrize("appends", [False, True])
def test_a_token_from_a_models_cache_has_the_bits_of_its_prompt(attributes, appends):
    graph = f"""
        (float[1, s, 64] q, float[1, s, 32] k, float[1, 2, p, 16] pk, float[1, 2, p, 16] pv, int32[1] last, int32 total)
        => (float[1, s, 64] y, float[1, 2, n, 16] nk, float[1, 2, n, 16] nv) {{
          y, nk, nv = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2{attributes}>(
            q, k, k, pk, pv, last, total)
        }}"""
    model = load(parsed(graph), exact=True, append_in_place=appends)
    q, k, empty = drawn(1, 40, 64), drawn(1, 40, 32), np.zeros((1, 2, 0, 16), "f4")

    def attend(first, end, past):
        lengths = {"last": np.array([end - 1], "i4"), "total": np.array(end, "i4")}
        return model.run({"q": q[:, first:end], "k": k[:, first:end], "pk": past["nk"], "pv": past["nv"]} | lengths)

    step = {"nk": empty, "nv": empty}
    whole = np.asarray(attend(0, 40, step)["y"])
    for i in range(40):
        step = attend(i, i + 1, step)
        assert np.array_equal(step["y"], whole[:, i : i + 1])


def test_conform_checks_exact_mode_only_when_asked():
    assert ", 0 failed, 0 unsupported or skipped" in succeed("cli/tenon", "conform", "cpu", "--exact")
    refused = run("cli/tenon", "conform", "reference", "--exact")
    assert refused.returncode != 0
    assert "reference has no exact mode" in refused.stdout
