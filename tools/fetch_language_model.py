"""Prints the folder of the demo's language model, which it downloads once from Hugging Face."""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "generation_config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def fetch() -> str:
    paths = [try_to_load_from_cache(MODEL, name) for name in FILES]
    if all(isinstance(path, str) for path in paths):
        return str(Path(str(paths[0])).parent)
    print(f"Downloading {MODEL}", file=sys.stderr)
    try:
        # One by one, since a mirror may serve a repository's files but not its listing.
        downloads = [hf_hub_download(MODEL, name) for name in FILES]
        return str(Path(downloads[0]).parent)
    except Exception as error:  # Which HTTP library raises it depends on the version of huggingface_hub.
        sys.exit(f"Cannot download {MODEL}: {error}\nPass the folder of a model with --model.")


if __name__ == "__main__":
    print(fetch())
