"""`python -m tenon.serve`, with the real Triton and its own clients."""

import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
import tritonclient.grpc
import tritonclient.http
from accuracy import require_close
from exact_models import audio, minilm, sentences
from local_server import serving
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

PROTOCOLS = {"http": tritonclient.http, "grpc": tritonclient.grpc}
CLIENTS = 32


def infer(server, protocol, arrays, output):
    module = PROTOCOLS[protocol]
    inputs = [
        module.InferInput(k, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x) for k, x in arrays.items()
    ]
    with module.InferenceServerClient(server.addresses[protocol]) as client:
        return client.infer("model", inputs).as_numpy(output)


def counter(server, name):
    return int(re.search(rf"^{name}\{{.*\}} (\d+)", server.get("metrics", "metrics"), re.M)[1])


def saved(folder, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {text}'), folder / "model.onnx")
    return folder / "model.onnx"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return minilm(tmp_path_factory.mktemp("minilm"))


@pytest.fixture(scope="module")
def server(encoder):
    options = "--device=cpu", "--instances=2", "--max-request-bytes=100000", "--max-delay-us=2000", "--pad"
    with serving(encoder, *options) as started:
        yield started


def spoiled(random, fault):
    """A bad request, and the words of its error."""
    x = sentences(random, 1, 20)
    return [
        (x | {"input_ids": x["input_ids"] + 10**6}, "out of range"),
        (x | {"attention_mask": x["attention_mask"][:, :19]}, "sequence_length is 19 in attention_mask"),
        (x | {"input_ids": x["input_ids"].astype("f4")}, "FP32"),
        ({"input_ids": x["input_ids"]}, "expected 3 inputs"),
        (sentences(random, 1, 600), "600"),
        (sentences(random, 1, 5000), "the limit is 100000"),
        (sentences(random, 33, 4), "batch-size must be <= 32"),
    ][fault % 7]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_many_clients_get_right_answers_with_bad_requests_among_them(server, encoder, protocol):
    oracle = onnxruntime.InferenceSession(encoder)
    together = threading.Barrier(CLIENTS, timeout=60)

    def client(seed):
        random = np.random.default_rng(seed)
        together.wait()
        for turn in range(4):
            if (seed + turn) % 4 == 0:
                x, words = spoiled(random, seed)
                with pytest.raises(InferenceServerException, match=words):
                    infer(server, protocol, x, "last_hidden_state")
            else:
                x = sentences(random, random.integers(1, 3), random.integers(17, 24))
                require_close(infer(server, protocol, x, "last_hidden_state"), oracle.run(None, x)[0], 1e-4)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    assert counter(server, "nv_inference_exec_count") < counter(server, "nv_inference_request_success")


def test_it_describes_the_model_and_keeps_the_rest_of_the_protocol_closed(server):
    with tritonclient.http.InferenceServerClient(server.addresses["http"]) as client:
        assert client.is_server_live() and client.is_model_ready("model")
        described = client.get_model_metadata("model")
        assert described["outputs"] == [{"name": "last_hidden_state", "datatype": "FP32", "shape": [-1, -1, 384]}]
        with pytest.raises(InferenceServerException, match="restricted"):
            client.get_log_settings()


def test_it_listens_on_the_loopback_address_alone(server):
    with open("/proc/net/tcp") as four, open("/proc/net/tcp6") as six:  # noqa: PTH123
        listening = [line.split()[1].split(":") for line in (*four, *six) if line.split()[3] == "0A"]
    for address in server.addresses.values():
        hosts = [host for host, port in listening if int(port, 16) == int(address.split(":")[1])]
        assert hosts and all(host.endswith("0100007F") for host in hosts)


def flood(server, count, pool):
    x = sentences(np.random.default_rng(0), 1, 400)
    return [pool.submit(infer, server, "grpc", x, "last_hidden_state") for _ in range(count)]


def test_overload_is_refused(encoder):
    with serving(encoder, "--device=cpu", "--max-queue=2", "--max-batch=1") as server, ThreadPoolExecutor(24) as pool:
        errors = [str(each.exception()) for each in flood(server, 24, pool) if each.exception()]
        assert 0 < len(errors) < 24
        assert all("Exceeds maximum queue size" in error for error in errors)
        assert flood(server, 1, pool)[0].result().shape == (1, 400, 384)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_sigterm_finishes_what_was_accepted(encoder, protocol):
    x = sentences(np.random.default_rng(0), 1, 500)
    options = "--device=cpu", "--threads=1", "--max-batch=1"
    with serving(encoder, *options) as server, ThreadPoolExecutor(CLIENTS) as pool:
        answers = [pool.submit(infer, server, protocol, x, "last_hidden_state") for _ in range(CLIENTS)]
        while (waiting := counter(server, "nv_inference_pending_request_count")) == 0 or (
            waiting + counter(server, "nv_inference_request_success") < CLIENTS - 1
        ):
            assert not all(answer.done() for answer in answers)
        server.process.terminate()
        assert not all(answer.done() for answer in answers)
        assert [answer.result().shape for answer in answers] == [(1, 500, 384)] * CLIENTS
        assert server.process.wait(60) == 0


def test_a_model_with_a_scalar_and_no_batch_runs_a_request_at_a_time(silero):
    x = audio(np.random.default_rng(0), 2, 0)
    expected = onnxruntime.InferenceSession(silero / "silero_vad.onnx").run(["output"], x)[0]
    with serving(silero / "silero_vad.onnx", "--device=cpu", "--device=reference") as server:
        for protocol in [*PROTOCOLS] * 2:
            require_close(infer(server, protocol, x | {"sr": x["sr"].reshape(1)}, "output"), expected, 1e-4)


@pytest.mark.parametrize(
    ("graph", "options", "expected"),
    [
        ("(float[n] x) => (float[n] y) { y = Softmax(x) }", [], lambda x: np.exp(x) / np.exp(x).sum()),
        ("(float[batch] x) => (float[batch] y) { y = Neg(x) }", ["--max-batch=8"], np.negative),
        (
            "(float[batch, n] x) => (float[batch] y) { y = ReduceMax<axes = [1], keepdims = 0>(x) }",
            ["--pad", "x=-inf"],
            lambda x: x.max(1, keepdims=True),
        ),
    ],
    ids=["not-a-batch", "vectors", "filler"],
)
def test_requests_are_joined_only_where_that_changes_nothing(tmp_path, graph, options, expected):
    """In Triton's protocol, a row that is one value has an axis of extent 1."""
    shapes = [(2, 20 + i % 2) if "--pad" in options else (3, 1) if options else (3,) for i in range(8)]
    inputs = [-np.random.default_rng(i).random(shape, "f4") for i, shape in enumerate(shapes)]
    model = saved(tmp_path, f"g {graph}")
    with serving(model, "--max-delay-us=200000", *options) as server, ThreadPoolExecutor(8) as pool:
        for x, y in zip(inputs, pool.map(lambda x: infer(server, "grpc", {"x": x}, "y"), inputs), strict=True):
            np.testing.assert_allclose(y, expected(x), 1e-6)
            assert y.shape == expected(x).shape


def refusal(*arguments):
    result = subprocess.run(
        [sys.executable, "-m", "tenon.serve", *arguments], capture_output=True, text=True, timeout=60
    )
    assert result.returncode != 0 and "Traceback" not in result.stderr
    return result.stderr


def test_what_cannot_be_served_is_refused_with_the_reason(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.onnx")
    fixed = saved(tmp_path, "g (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert "first axis that varies by itself, which x lacks" in refusal(fixed, "--max-batch=4")
    assert "pass another --name" in refusal(fixed, "--name=../up")
    assert "unknown backend 'tpu'" in refusal(fixed, "--device=tpu")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "failed to start" in refusal(fixed, f"--grpc-port={taken.getsockname()[1]}")
    doubling = saved(tmp_path, "g (float[batch, n] x) => (float[batch, m] y) { y = Concat<axis = 1>(x, x) }")
    assert "cannot trim axis 1 of y" in refusal(doubling, "--pad")
    assert "--pad names 'z'" in refusal(doubling, "--pad", "z=1")
    assert "cannot leave the precision" in refusal(doubling, "--exact", "--precision=tf32", "--max-delay-us=0")
    narrow = saved(tmp_path, "g (int8[batch, n] x) => (int8[batch, n] y) { y = Neg(x) }")
    assert "cannot fill x with 300, since it is int8" in refusal(narrow, "--pad", "x=300")
    pairs = saved(tmp_path, "g (float[batch, 2] x) => (float[batch, batch] y) { t = Transpose(x) y = MatMul(x, t) }")
    assert "varies by itself, which y lacks" in refusal(pairs, "--max-batch=4")


def test_padding_hides_no_fault_in_axes_that_have_no_name(tmp_path):
    graph = (
        "g (float[batch, ?] a, float[batch, ?] b) => (float[batch, 1] y) { p = Mul(a, b) y = ReduceMax<axes = [1]>(p) }"
    )
    (tmp_path / "linked.onnx").symlink_to(saved(tmp_path, graph))
    good = {"a": np.ones((1, 40), "f4"), "b": np.ones((1, 40), "f4")}
    with serving(tmp_path / "linked.onnx", "--max-delay-us=200000", "--pad") as server, ThreadPoolExecutor(2) as pool:
        first, second = (pool.submit(infer, server, "grpc", x, "y") for x in (good, good | {"b": good["b"][:, 1:]}))
        assert first.result().tolist() == [[1]]
        assert "[1, 39]" in str(second.exception())
