"""How results are judged and published. Nothing here is timed."""

import argparse
import html
import math

import decoding
import pytest
from cases import ROWS, Case
from conftest import ROOT
from cpu_models import Result as ModelResult
from cpu_models import sides_of, summary
from publish import GENERATED, bars_in, case_table, summary_table
from report import Result
from scoreboard import Scoreboard
from targets import verdicts
from turns import ONNXRUNTIME, TENON, TENON_BFLOAT16, Timing, timing_of
from zoo.catalog import MODELS, TIMED_MODELS


def results():
    """Every case takes 1 ms, its peer 5 ms, and its limit 2 ms."""
    return {
        row: [
            Result(case.name, 1e-3, 5e-3 * case.has_peer, case.limit, 2e-3 * bool(case.limit), "a host")
            for case in cases
        ]
        for row, cases in ROWS.items()
    }


def test_a_row_is_short_if_one_of_its_cases_is():
    measured = results()
    measured["O5"][0].seconds = 10e-3
    measured["T3"][0].seconds = 10e-3  # bool to bool, which counts in the mean alone.
    measured["P1"][1].seconds = 2e-3
    rows = list(verdicts(measured))
    assert {row for row, _, _ in rows} == set(ROWS)
    assert [row for row, _, is_met in rows if not is_met] == ["P1", "O5"]
    text = summary_table(rows)
    assert "| PyTorch | 5.00× |  | *cuDNN* | 200% | 3×, and 150% |" in text
    assert "| PyTorch | 3.54× | 2.50× |  |  | 1.7× on the GPU, 4× on the CPU: **short** |" in text
    assert "| 1 ms |  |  | 5 ms | 5.00× | *cuDNN* | 200% |" in case_table(rows)
    assert [(bar.label[-4:], bar.ratio) for bar in bars_in(text) if bar.is_short] == [("(P1)", 3.54), ("(O5)", 4.72)]


def test_results_that_lack_a_case_are_not_published():
    measured = results()
    measured["T4"].pop()
    with pytest.raises(ValueError, match="T4 lacks 1"):
        list(verdicts(measured))


def test_a_case_has_the_same_name_on_a_host_with_more_cores():
    names = [Case("vad", "cpu", (512,), threads=threads).name for threads in (1, 2, 16)]
    assert names == ["vad, float32, 512, 1 thread"] + ["vad, float32, 512, all threads"] * 2


def test_the_pages_have_places_for_the_tables():
    for page in ("performance.md", "performance-ops.md"):
        assert "| M1 |" in GENERATED.search((ROOT / "docs" / page).read_text())[0]


def test_the_chart_is_that_of_the_page():
    chart = html.unescape((ROOT / "docs" / "performance.svg").read_text())
    bars = bars_in((ROOT / "docs" / "performance.md").read_text())
    assert len(bars) > len(ROWS)
    assert [bar for bar in bars if bar.label not in chart or f"{bar.ratio:.2f}× {bar.peer}" not in chart] == []


def test_models_are_summed_up_over_the_sides_that_ran():
    def result(model, seconds):
        return ModelResult(model, 1, {side.name: Timing(each, 0, 0, 0, 0, "") for side, each in seconds.items()})

    measured = [
        result("small", {TENON: 2, ONNXRUNTIME: 1}),
        result("large", {TENON: 3, ONNXRUNTIME: 24, TENON_BFLOAT16: 1}),
    ]
    assert list(summary(measured)) == [
        "C1, 1 thread: 2.00× ONNX Runtime; least 0.50×, small",
        "C2, 1 thread: 3.00× Tenon in float32; least 3.00×, large",
    ]


def test_bfloat16_alone_runs_three_models_and_no_peer():
    sides = {name: each for name in TIMED_MODELS if (each := sides_of(name, ["C2"], [ONNXRUNTIME]))}
    assert sides == {name: [TENON, TENON_BFLOAT16] for name in ("resnet-50", "bert-base", "whisper-tiny-encoder")}


def test_the_seeded_models_are_not_among_the_real_ones():
    assert not {model.name for model in TIMED_MODELS.values()} & set(MODELS)


def test_a_scoreboard_goes_on_after_a_failure_and_labels_earlier_peers(tmp_path, capsys):
    def timings(seconds):
        return {side: timing_of([each], 0, 0) for side, each in seconds.items()}

    path = tmp_path / "results.json"
    board = Scoreboard(argparse.Namespace(json=path, skip=None, peer_times=None))
    with board.attempt("A1 broken"):
        raise ValueError("no kernel")
    board.add("A1 small", timings({"Tenon": 2, "slow": 8, "fast": 4}))
    with pytest.raises(SystemExit, match="1 failed"):
        board.finish()
    assert "A1: 2.00× the faster peer" in capsys.readouterr().out

    board = Scoreboard(argparse.Namespace(json=None, skip=None, peer_times=path))
    board.add("A1 small", timings({"Tenon": 1}))
    assert not board.times_peer
    assert list(board.results[0].timings) == ["Tenon", "slow (earlier)", "fast (earlier)"]
    assert board.results[0].ratio == 4


def test_the_decoders_have_the_parameters_of_their_published_models():
    counts = {name: sum(math.prod(each) for _, each in shape.tensors()) for name, shape in decoding.SHAPES.items()}
    assert counts == {"135M": 134_515_008, "1B": 1_235_814_400, "8B": 8_030_261_248 - 128256 * 4096}  # 8B is tied here.


def test_llama_bench_counts_prompts_from_an_empty_cache_and_tokens_from_a_full_one():
    case = decoding.cases_of(decoding.SHAPES, 8)[0]
    seconds = {(512, 0, 0): [9, 1], (0, 64, 0): [5, 5], (512, 0, 512): [7, 7], (0, 64, 512): [256, 128]}
    build = {"build_commit": "abc", "backends": "CUDA", "gpu_info": "a card"}
    tests = [
        {"n_prompt": prompt, "n_gen": tokens, "n_depth": depth, "samples_ns": [s * 10**9 for s in each], **build}
        for (prompt, tokens, depth), each in seconds.items()
    ]
    assert decoding.from_llama_bench(tests, case) == {
        "version": "abc",
        "first_prompt_seconds": 9,
        "prompt_seconds": [1],
        "first_token_seconds": 4,
        "token_seconds": [2],
    }
