import numpy as np
import tenon
from onnx import TensorProto, helper, numpy_helper

RUNS = 5  # Enough for a model to be planned, steered, recorded, replayed and captured.


def to_numpy(tensor):
    """With the small floats as float32."""
    return np.asarray(tensor, np.float32 if tensor.dtype.startswith(("bfloat", "float8")) else None)


def make_model(nodes, inputs, outputs, constants=None, opset=21):
    """`inputs` holds an example of each, whose extents are left open."""
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
        for name, x in inputs.items()
    ]
    results = [helper.make_tensor_value_info(name, TensorProto.UNDEFINED, None) for name in outputs]
    initializers = [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()]
    graph = helper.make_graph(nodes, "graph", ports, results, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def load(model, device="cpu"):
    return tenon.onnx.Model(model.SerializeToString(), device)


def expect(model, inputs, expected, tolerance=1e-5):
    for _ in range(RUNS):
        outputs = model.run(inputs)
        for name, values in expected.items():
            assert outputs[name].shape == np.shape(values)
            np.testing.assert_allclose(to_numpy(outputs[name]), values, rtol=tolerance, atol=tolerance)
