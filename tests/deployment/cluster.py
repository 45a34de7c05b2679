"""Tenon on Ray and on Dask."""

import os
import signal
import subprocess
import sys
import time
from unittest import mock

import huggingface_hub.constants
import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
import tenon
from conftest import ROOT
from dask.distributed import Client
from huggingface_hub import hf_hub_download
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from ray.cluster_utils import Cluster
from tenon.ray import Predictor
from tokenizers import Tokenizer, Truncation

AFFINE = ROOT / "tests/compat/0.1/stored/affine.onnx"
EXAMPLE = ROOT / "examples/embed/embed.py"
MINILM = "Xenova/all-MiniLM-L6-v2"
X = np.arange(30, dtype="f4").reshape(10, 3)
Y = ReferenceEvaluator(str(AFFINE)).run(None, {"x": X})[0]
WORDS = ["the", "naïve", "tensor", "runs", "slowly", "on", "a", "cluster", "of", "東京", "machines"]


@pytest.fixture(scope="module", autouse=True)
def off_the_clouds(tmp_path_factory):
    """Unless the home folder describes its cluster, Ray asks the clouds' metadata addresses where it is."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
        patch.setenv("HOME", str(home))
        yield


@pytest.fixture(scope="module")
def cluster(off_the_clouds):
    """Two nodes, with room for a worker on each."""
    node = {"num_cpus": 2, "object_store_memory": 500 << 20}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    nodes.add_node(**node, num_gpus=1)
    ray.init(nodes.address)
    yield nodes
    ray.shutdown()
    nodes.shutdown()


def test_tensors_and_models_pass_through_rays_store(cluster):
    infer = ray.remote(lambda model, x: model.run({"x": x})["y"])
    assert_allclose(ray.get(infer.remote(ray.put(tenon.onnx.Model(AFFINE)), ray.put(tenon.asarray(X)))), Y)


def test_a_predictor_replaces_the_inputs_and_keeps_the_other_columns(cluster):
    rows = ray.data.from_items([{"id": i, "x": x} for i, x in enumerate(X)], override_num_blocks=2)
    results = rows.map_batches(Predictor, fn_constructor_args=[AFFINE], num_cpus=2, batch_size=4)
    rows = sorted(results.take_all(), key=lambda row: row["id"])
    assert_allclose([row.pop("y") for row in rows], Y)
    assert rows == [{"id": i} for i in range(len(X))]


def test_a_predictor_takes_what_ray_gave_it(cluster):
    """The second node pretends to have a GPU, and Tenon is kept from opening it."""

    class Reporting(Predictor):
        def __init__(self):
            with mock.patch("tenon.ray.Model", lambda _, **options: options):
                super().__init__(b"")

        def options(self):
            return self.model

    for given, expected in [({"num_cpus": 2}, ("cpu", 2)), ({"num_cpus": 0, "num_gpus": 0.5}, ("cuda", 1))]:
        worker = ray.remote(**given)(Reporting).remote()
        assert tuple(ray.get(worker.options.remote()).values()) == expected
        ray.kill(worker)


def write_sentences(folder, count):
    random = np.random.default_rng(0)
    texts = [
        None,
        "",
        "word " * 400,
        *(" ".join(random.choice(WORDS, random.integers(1, 30))) for _ in range(count - 3)),
    ]
    pq.write_table(pa.table({"id": range(count), "text": texts}), folder / "sentences.parquet", row_group_size=100)
    return texts


def require_embeddings(folder, texts):
    table = pq.read_table(folder / "results").sort_by("id")
    assert table["id"].to_pylist() == list(range(len(texts)))
    assert table["text"].to_pylist() == texts
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json")).compile()
    oracle = onnxruntime.InferenceSession(hf_hub_download(MINILM, "onnx/model.onnx"))
    for text, embedding in zip(texts, table["embedding"].to_pylist(), strict=True):
        ids = np.array([tokenizer.encode(text or "", padding=None, truncation=Truncation(256)).ids])
        mean = oracle.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})[0][
            0
        ].mean(0)
        assert_allclose(embedding, mean / np.linalg.norm(mean), atol=1e-5)


def example(folder, *options):
    return subprocess.Popen([sys.executable, EXAMPLE, folder / "sentences.parquet", folder / "results", *options])


def workers():
    return [actor for actor in ray._private.state.actors().values() if "Embedder" in actor["ActorClassName"]]


def test_every_row_comes_out_once_and_right_though_a_worker_is_killed(cluster, tmp_path):
    texts = write_sentences(tmp_path, 1500)
    with example(tmp_path, "--address", cluster.address, "--workers=2", "--batch=4") as job:
        while len(list(tmp_path.glob("results/*"))) < 2:
            assert job.poll() is None
            time.sleep(0.02)
        assert len({worker["Address"]["NodeID"] for worker in workers()}) == 2
        os.kill(workers()[0]["Pid"], signal.SIGKILL)
    assert job.returncode == 0
    assert sum(int(worker["NumRestarts"]) for worker in workers()) == 1
    require_embeddings(tmp_path, texts)


def test_the_example_starts_a_ray_of_its_own(tmp_path):
    texts = write_sentences(tmp_path, 40)
    assert example(tmp_path).wait() == 0
    require_embeddings(tmp_path, texts)


def test_tensors_and_models_pass_through_dask():
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        model = client.scatter(tenon.onnx.Model(AFFINE), hash=False)
        y = client.submit(lambda model, x: model.run({"x": x})["y"], model, tenon.asarray(X)).result()
    assert_array_equal(y, Y)
