"""The node tests of the newest onnx, which has opsets that CI's lacks. `./dev release-check` runs it."""

import re

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx_support import load
from test_onnx_nodes import DISPUTED, RANDOM, require_same

# Tenon keeps to onnx 1.21's tests of the first two kinds. The third expects more than its own float16 nodes can hold.
DIFFERENT = re.compile(
    r"test_(attention_.*qk_matmul_softcap|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    r"|logsoftmax_small_log_probability_float16_.*_expanded.*)"
)


def as_value(stored):
    if isinstance(stored, list):
        return [*map(as_value, stored)]
    if isinstance(stored, onnx.TensorProto):
        return onnx.numpy_helper.to_array(stored)
    return None if stored is None else np.asarray(stored)


@pytest.mark.filterwarnings("ignore")
def test_the_newest_node_tests_pass_or_are_refused():
    passed, refused, wrong = 0, set(), {}
    for case in collect_testcases(None):
        if RANDOM.fullmatch(case.name) or DIFFERENT.fullmatch(case.name) or case.name in DISPUTED:
            continue
        try:
            model = load(case.model)
            for inputs, expected in case.data_sets:
                outputs = model.run(dict(zip(model.inputs, as_value(list(inputs)), strict=True)))
                require_same([outputs[name] for name in model.outputs], as_value(list(expected)))
            passed += 1
        except NotImplementedError as error:
            refused.add(str(error).rpartition(": ")[2])
        except Exception as error:
            wrong[case.name] = " ".join(repr(error).split())[:330]
    print(f"{passed} pass. The reasons for refusals:", *refused, sep="\n")
    assert wrong == {}
    assert passed > 2000
