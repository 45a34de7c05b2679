"""examples/generate beside transformers. `./dev release-check` runs it, since it needs PyTorch; -s shows the errors."""

import numpy as np
import pytest
import torch
from generate_support import ARCHITECTURES, ids, smollm, write_model
from transformers import AutoModelForCausalLM, AutoTokenizer

torch.set_grad_enabled(False)
pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda", "vulkan"], indirect=True)
QUESTION = "Tell me a long story about a carpenter who builds a boat."
STEPS = 64


def load(folder, dtype="float32"):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=getattr(torch, dtype))


def logits_of(model, prompt, answer):
    """Those that each token of the answer was chosen from."""
    tokens = torch.tensor([prompt + answer[:-1]], device=model.device)
    return model(tokens).logits[0, -len(answer) :].float().cpu().numpy()


def answered(folder, tmp_path, *options):
    prompt, answer = ids(folder, QUESTION, "-n", STEPS, "--logits", tmp_path / "logits.npy", *options)
    assert len(answer) == STEPS
    return prompt, answer, np.load(tmp_path / "logits.npy")


def test_greedy_tokens_in_float32(device, tmp_path):
    prompt, answer, logits = answered(smollm(), tmp_path, "--backend", device, "--dtype", "float32")
    messages = [{"role": "user", "content": QUESTION}]
    tokenizer = AutoTokenizer.from_pretrained(smollm())
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True, return_tensors="pt")
    model = load(smollm())
    assert prompt + answer == model.generate(**inputs, max_new_tokens=STEPS, do_sample=False)[0].tolist()
    error = np.abs(logits - logits_of(model, prompt, answer)).max()
    print(f"float32 on {device}: the largest error is {error:.2g}")
    assert error < 1e-3


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_sixteen_bits_are_as_near_as_in_pytorch(device, dtype, tmp_path):
    prompt, answer, logits = answered(smollm(), tmp_path, "--backend", device, "--dtype", dtype)
    exact = logits_of(load(smollm()), prompt, answer)
    peer = logits_of(load(smollm(), dtype), prompt, answer)
    ours, theirs = (np.sqrt(np.mean((each - exact) ** 2)) for each in (logits, peer))
    print(f"{dtype} on {device}: the RMS error is {ours:.3g}, and PyTorch's {theirs:.3g}")
    assert ours < 1.1 * theirs


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_seeded_architecture(device, name, tmp_path):
    write_model(tmp_path, ARCHITECTURES[name] | {"max_position_embeddings": 512})
    prompt, answer, logits = answered(tmp_path, tmp_path, "--backend", device, "--raw")
    np.testing.assert_allclose(logits, logits_of(load(tmp_path), prompt, answer), atol=2e-4)
