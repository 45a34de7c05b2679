"""Row L2: loads a model of many weights in a new process, and prints its seconds and its peak memory as JSON."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from host import peak_megabytes
from run_onnx import RUNTIMES

WIDTH = 2048


def write_model(path: Path, layers: int) -> int:
    """Each layer moves its input along by one place. The weights are external data, and it gives their bytes."""
    from onnx import TensorProto, helper, save

    matrix, weights = np.roll(np.eye(WIDTH, dtype=np.float32), 1, axis=1), []
    with path.with_suffix(".data").open("wb") as data:
        for i in range(layers):
            weights.append(TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=matrix.shape))
            weights[-1].data_location = TensorProto.EXTERNAL
            for key, value in {
                "location": Path(data.name).name,
                "offset": data.tell(),
                "length": matrix.nbytes,
            }.items():
                weights[-1].external_data.add(key=key, value=str(value))
            matrix[0, 0] = i + 1  # So that no two are the same. The input is 0 wherever this counts.
            data.write(matrix.data)
    nodes = [helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"]) for i in range(layers)]
    x, y = (helper.make_tensor_value_info(f"v{i}", TensorProto.FLOAT, [1, WIDTH]) for i in (0, layers))
    graph = helper.make_graph(nodes, "large", [x], [y], weights)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path)
    return layers * matrix.nbytes


def main(runtime: str, path: str, layers: str) -> None:
    __import__(runtime)
    start = time.perf_counter()
    [y] = RUNTIMES[runtime](path, "cpu", 1)({"v0": np.eye(1, WIDTH, 1, dtype=np.float32)})
    seconds = time.perf_counter() - start
    np.testing.assert_array_equal(np.asarray(y), np.eye(1, WIDTH, 1 + int(layers)))
    print(json.dumps([seconds, peak_megabytes()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
