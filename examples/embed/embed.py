"""Embeds the sentences of a Parquet file with MiniLM, on Ray.

It needs `pip install "tenon-runtime[ray]" huggingface_hub "tokenizers>=1"`, on every node.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import ray
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tenon.ray import Predictor
from tokenizers import Padding, Tokenizer, Truncation

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
BATCHES_PER_BLOCK = 16

Batch = dict[str, NDArray[Any]]  # Not by `type`, whose aliases do not pickle from a script.


class Embedder:
    """One stage does it all, so that only text and embeddings pass between processes."""

    def __init__(self, model: "ray.ObjectRef[bytes]", tokenizer: str, column: str) -> None:
        self.predict = Predictor(model)
        self.column = column
        self.tokenizer = Tokenizer.from_str(tokenizer).compile()

    def __call__(self, batch: Batch) -> Batch:
        texts = [text if isinstance(text, str) else "" for text in batch[self.column]]
        encoded = self.tokenizer.encode_batch(texts, padding=Padding(), truncation=Truncation(MAX_TOKENS))
        ids = np.array([each.ids for each in encoded])
        mask = np.array([each.attention_mask for each in encoded])
        outputs = self.predict({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
        sums = np.einsum("bt,btw->bw", mask.astype(np.float32), outputs["last_hidden_state"])
        return batch | {"embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", help="a Parquet file, or a folder of them, that every node can read")
    parser.add_argument("results", help="a new folder, for the same rows with a column of embeddings")
    parser.add_argument("--column", default="text", help="the column of sentences; by default text")
    parser.add_argument("--address", default="local", help="a cluster's; by default Ray starts on this machine")
    parser.add_argument("--workers", type=int, help="by default as many as the cluster has room for")
    parser.add_argument("--cpus", type=int, default=1, help="for each worker; by default 1")
    parser.add_argument("--gpus", type=float, default=0, help="for each worker; by default none")
    parser.add_argument("--batch", type=int, default=32, help="sentences that run at once; by default 32")
    arguments = parser.parse_args()

    ray.init(arguments.address)
    sentences = ray.data.read_parquet(arguments.sentences)
    if arguments.column not in sentences.columns():
        parser.error(f"there is no column {arguments.column!r}; pass --column, with one of {sentences.columns()}")
    model = ray.put(Path(hf_hub_download(REPOSITORY, "onnx/model.onnx")).read_bytes())
    tokenizer = Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_text("utf-8")
    # Text is small, so a file would be one block, and one worker would get all of it.
    blocks = sentences.repartition(target_num_rows_per_block=BATCHES_PER_BLOCK * arguments.batch)
    embedded = blocks.map_batches(
        Embedder,
        fn_constructor_args=(model, tokenizer, arguments.column),
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        batch_size=arguments.batch,
        num_cpus=arguments.cpus,
        num_gpus=arguments.gpus,
    )
    embedded.write_parquet(arguments.results, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    main()
