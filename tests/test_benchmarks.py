"""How results are judged and published. Nothing here is timed."""

import pytest
from cases import ROWS, Case
from conftest import ROOT
from cpu_models import Result as ModelResult
from cpu_models import sides_of, summary
from publish import GENERATED, table
from report import Result
from targets import verdicts
from turns import ONNXRUNTIME, TENON, TENON_BFLOAT16, Timing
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
    text = table(rows)
    assert "| 1 ms | 5.00× | 200% of *cuDNN* | 3×, and 150% |" in text
    assert "| 1 ms, 2 ms | 5.00×, 2.50× |  | 1.7× on the GPU, 4× on the CPU: **short** |" in text
    assert "(least 0.50×)" in text


def test_results_that_lack_a_case_are_not_published():
    measured = results()
    measured["T4"].pop()
    with pytest.raises(ValueError, match="T4 lacks 1"):
        list(verdicts(measured))


def test_a_case_has_the_same_name_on_a_host_with_more_cores():
    names = [Case("vad", "cpu", (512,), threads=threads).name for threads in (1, 2, 16)]
    assert names == ["vad, float32, 512, 1 thread"] + ["vad, float32, 512, all threads"] * 2


def test_the_page_has_a_place_for_the_table():
    assert "| M1 |" in GENERATED.search((ROOT / "docs" / "performance.md").read_text())[0]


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
