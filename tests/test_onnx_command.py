"""`tenon run` and `tenon show` on models."""

import re

import numpy as np
import onnx
import pytest
from conftest import BUILD, run, succeed
from onnx.helper import make_node as node
from onnx_graphs import encoder, make_model, token_ids
from onnx_support import kernels_of

X = np.ones((2, 3), "f4")


@pytest.fixture
def path(tmp_path):
    onnx.save(encoder(layers=1), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("shapes", [["ids=2,7"], ["ids=2x7"], ["batch=2", "length=7"]])
def test_inputs_are_drawn_in_the_shapes_given(path, shapes):
    assert "[2, 7, 32]" in succeed("cli/tenon", "run", path, *(f"--shape={shape}" for shape in shapes))


def test_an_input_that_is_drawn_shares_the_dimensions_of_one_from_a_file(tmp_path):
    model = make_model([node("Add", ["a", "b"], ["y"])], {"a": X, "b": X}, ["y"])
    for port in model.graph.input:
        port.CopyFrom(onnx.helper.make_tensor_value_info(port.name, onnx.TensorProto.FLOAT, ["rows", 3]))
    onnx.save(model, tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", a=np.ones((5, 3), "f4"))
    assert "[5, 3]" in succeed("cli/tenon", "run", tmp_path / "m.onnx", "--inputs", tmp_path / "in.npz", "--random")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--random", "is int64 [batch, length]; give its extents with --shape"),
        ("--shape=size=3", '"size" is neither an input'),
        ("--shape=ids=2,,7", '"" is not an extent'),
        ("--shape=ids=-1", '"-1" is not an extent'),
    ],
)
def test_a_shape_that_is_missing_or_bad_is_named(path, option, words):
    result = run("cli/tenon", "run", path, option)
    assert (result.returncode, words in result.stderr) == (1, True), result.stderr


def test_trace_events_name_their_nodes(tmp_path):
    model = encoder(layers=1)
    operators = {each.name: each.op_type for each in model.graph.node}
    events = [event["args"] for event in kernels_of(model, token_ids(1, 5), tmp_path)]
    assert len(events) > 5 and all(operators[event["node"]] == event["operator"] for event in events)


def test_the_profile_has_each_kernel_once_by_node_and_by_operator(path, device):
    printed = succeed("cli/tenon", "run", path, "--shape=ids=1,9", "--profile", "--backend", device)
    by_node, by_operator = (re.findall(r"([\d.]+)% +(\d+)  (.*)", table) for table in printed.split("\n\n")[1:])
    assert ("1", "Gather_0 (Gather)") in [row[1:] for row in by_node]
    assert {"MatMul", "Gather"} <= {row[2] for row in by_operator}
    for rows in (by_node, by_operator):
        shares = [float(row[0]) for row in rows]
        assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(100, abs=2)
    assert sum(int(row[1]) for row in by_node) == sum(int(row[1]) for row in by_operator)


def test_compare_finds_nothing_on_a_sound_backend(path, device):
    printed = succeed("cli/tenon", "run", path, "--shape=ids=2,9", "--compare=reference", "--backend", device)
    assert "No node differs" in printed and float(re.search(r"y is within (\S+)", printed)[1]) < 1e-4


def test_compare_names_the_first_node_that_differs(tmp_path):
    nodes = [node("Neg", ["x"], ["a"], "sound"), node("Transpose", ["a"], ["b"]), node("Neg", ["b"], ["c"], "misread")]
    nodes += [node("Transpose", ["c"], ["d"]), node("Neg", ["d"], ["y"], "misread too")]
    onnx.save(make_model(nodes, {"x": X}, ["y"]), tmp_path / "m.onnx")
    arguments = ["run", tmp_path / "m.onnx", "--shape=x=4,5", "--compare=reference", "--backend=faulty"]
    result = run("cli/tenon", *arguments, PLANTED_FAULT="stride", TENON_BACKEND_PATH=BUILD / "tests")
    assert (result.returncode, 'first node that differs is the Neg node "misread": ' in result.stdout) == (1, True)


def test_check_fails_with_one_line_for_each_missing_operator(path, tmp_path):
    nodes = [node("Unheard" if i % 2 else "Unseen", [f"v{i}"], [f"v{i + 1}"], f"n{i}") for i in range(413)]
    onnx.save(make_model(nodes, {"v0": X}, ["v413"]), tmp_path / "bad.onnx")
    assert run("cli/tenon", "show", tmp_path / "bad.onnx").returncode == 0
    assert run("cli/tenon", "show", "--check", path).returncode == 0
    result = run("cli/tenon", "show", "--check", tmp_path / "bad.onnx")
    assert result.returncode == 1
    assert result.stdout.split("Tenon cannot run it:\n")[1].splitlines() == [
        '  Unseen node "n0" and 206 more, in opset 21: Tenon does not have this operator',
        '  Unheard node "n1" and 205 more, in opset 21: Tenon does not have this operator',
    ]
