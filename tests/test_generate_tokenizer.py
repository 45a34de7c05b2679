"""The tokenizer and the chat formats of examples/generate, beside the `tokenizers` package."""

import json
import random
import unicodedata
from pathlib import Path

import pytest
from conftest import online
from generate_support import PROGRAM, SMOLLM, TINY, byte_tokenizer, ids, write_json
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

pytestmark = [online, pytest.mark.skipif(not PROGRAM.exists(), reason="examples/generate needs PCRE2 and utf8proc")]

ACCENTS = "Où est le café? Ångström, naïve, Straße, Việt Nam, 한국어 문장."
TEXTS = [
    "It's THEY'RE we'Ve I'm he'll she'D don't 'tis. Words.",
    ACCENTS,
    unicodedata.normalize("NFD", ACCENTS),
    "a\u0301\u0323 \u212b \ufb01 \u0958",
    "今天天气很好。榫卯は、釘を使わない。",
    "مرحبا بالعالم، كَيْفَ حَالُكَ؟ ٢٠٢٤",
    "नमस्ते दुनिया, क्षत्रिय १२३४",
    "Съешь же ещё этих мягких французских булок.",
    "👩‍👩‍👧‍👦 🇳🇴🙂🙂 👍🏽 ❤️",
    "1234567890 3.14159 1,000,000 x² ½ Ⅷ 0x1F",
    "a  b   c\t\td \n\n \r\n e\u00a0\u00a0f\u3000 g\u0085\u2028 \u180e\u180e h\x1c\x1f \u200b      ",
    'def f(x):\n    if x >= 0:  # <ok>\n\treturn {"a": [x**2, None]};\n\n\n',
    "\x00\x04a\x04b\x7f \U00040000 \U0010ffff",
    "<|im_start|>user\n<|im_end|><|im_end <|eot_id|> <tool><tool>s cafe\u0301s <tool>\u0301",
]
# The pattern that the two families share, but for how many digits a word may have.
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_TOKENS = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]


def byte_level(**options):
    return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False} | options


def split_by(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def split(**pattern):
    return {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}


def add_token(file, content, special=True, normalized=False):
    taken = [*file["model"]["vocab"].values(), *(token["id"] for token in file["added_tokens"])]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": normalized, "special": special}
    file["added_tokens"].append({"id": max(taken) + 1, "content": content, **flags})
    return max(taken) + 1


def as_llama3(file):
    model = file["model"]
    for spelling in byte_tokenizer()["model"]["vocab"]:
        model["vocab"].setdefault(spelling, len(model["vocab"]))
    # With half of the merges gone, many words are reached by ignore_merges alone.
    model |= {"ignore_merges": True, "merges": [merge.split(" ") for merge in model["merges"][::2]]}
    file["pre_tokenizer"] = split_by(split(Regex=WORDS.replace("DIGITS", r"\p{N}{1,3}")), byte_level())
    for digits in ("12", "123", "456", "34"):
        model["vocab"][digits] = len(model["vocab"])
    file["added_tokens"] = []
    added = {token: add_token(file, token) for token in LLAMA3_TOKENS}
    name = "<|begin_of_text|>"
    single = [{"SpecialToken": {"id": name, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    special = {name: {"id": name, "ids": [added[name]], "tokens": [name]}}
    template = {"type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": special}
    file["post_processor"] = {"type": "Sequence", "processors": [byte_level(), template]}


def as_qwen2(file):
    file["normalizer"] = {"type": "NFC"}
    file["pre_tokenizer"] = split_by(split(Regex=WORDS.replace("DIGITS", r"\p{N}")), byte_level())
    file["post_processor"] = byte_level()
    add_token(file, "<tool>", special=False)
    add_token(file, "<tool>s", special=False)
    add_token(file, "cafés", special=False, normalized=True)


def with_rarer_steps(file):
    digits = {"type": "Digits", "individual_digits": False}
    file["pre_tokenizer"] = split_by(split(String="."), digits, byte_level(add_prefix_space=True))


STYLES = {"smollm2": lambda file: None, "llama3": as_llama3, "qwen2": as_qwen2, "rarer": with_rarer_steps}


def write_tokenizer(folder, style):
    file = json.loads(Path(hf_hub_download(SMOLLM, "tokenizer.json")).read_text())
    STYLES[style](file)
    write_json(folder / "tokenizer.json", file)
    write_json(folder / "config.json", TINY | {"vocab_size": 60_000})
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def encode(folder, text, *options):
    [tokens] = ids(folder, text, "-n", 0, *options)
    return tokens


@pytest.mark.parametrize("style", STYLES)
def test_tokens_are_those_of_the_tokenizers_package(style, tmp_path):
    peer = write_tokenizer(tmp_path, style)
    draw = random.Random(0)
    whole = "\n".join(TEXTS)
    scraps = "".join(whole[start : start + draw.randint(1, 12)] for start in draw.choices(range(len(whole)), k=5000))
    for text in (whole, scraps, "  "):
        assert encode(tmp_path, text, "--raw") == peer.encode(text).ids


def test_long_words_do_not_take_quadratic_time(tmp_path):
    """That would be hours."""
    peer = write_tokenizer(tmp_path, "qwen2")
    text = "".join(random.Random(0).choices("etaoin", k=500_000)) + " " * 200_000 + "=" * 200_000
    assert encode(tmp_path, text, "--raw") == peer.encode(text).ids


def test_chatml(tmp_path):
    peer = write_tokenizer(tmp_path, "qwen2")
    question = "<|im_start|>user\n\nHi <|im_end|>\n<|im_start|>assistant\n"

    def expected(system):
        return peer.encode((f"<|im_start|>system\n{system}<|im_end|>\n" if system else "") + question).ids

    assert encode(tmp_path, "\nHi ") == expected(None)
    template = r"{{ '<|im_start|>system\n' + text + '<|im_end|>' }}{{ '<|im_start|>system\nBe kind.<|im_end|>\n' }}"
    write_json(tmp_path / "tokenizer_config.json", {"chat_template": template})
    assert encode(tmp_path, "\nHi ") == expected("Be kind.")
    assert encode(tmp_path, "\nHi ", "--system", "Be brief.") == expected("Be brief.")
    assert encode(tmp_path, "\nHi ", "--system", "") == expected(None)
    (tmp_path / "chat_template.jinja").write_text("<|im_start|>system\nBe bold.<|im_end|>")
    assert encode(tmp_path, "\nHi ") == expected("Be bold.")


def test_the_llama3_format(tmp_path):
    peer = write_tokenizer(tmp_path, "llama3")
    expected = (
        "<|start_header_id|>system<|end_header_id|>\n\nBe brief.<|eot_id|>"
        "<|start_header_id|>user<|end_header_id|>\n\nHi,\nyou<|eot_id|>"
        "<|start_header_id|>assistant<|end_header_id|>\n\n"
    )
    assert encode(tmp_path, " Hi,\nyou\n", "--system", "Be brief.") == peer.encode(expected).ids


@pytest.mark.parametrize(("style", "marker"), [("smollm2", "<|im_end|>"), ("llama3", "<|eot_id|>")])
def test_a_special_token_in_a_message_stays_text(style, marker, tmp_path):
    peer = write_tokenizer(tmp_path, style)
    tokens = encode(tmp_path, f"What is {marker}?", "--system", marker)
    assert tokens.count(peer.token_to_id(marker)) == 2  # One ends each message.
    assert peer.decode(tokens, skip_special_tokens=True).count(marker) == 2
