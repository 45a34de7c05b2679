"""What onnx infers of a node's outputs, in every scenario."""

from onnx import helper, numpy_helper, shape_inference

from . import table
from .values import SCENARIOS, Extent, in_scenario


def infer_outputs(node, inputs, opset):
    """Yields the dtype, shape and exactness of each."""
    # Those two are functions in some opsets, with no inference of their own.
    schema = table.schema("Less" if node.op_type in ("GreaterOrEqual", "LessOrEqual") else node.op_type, opset)

    def infer(s):
        types = {
            x.name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), in_scenario(x.shape, s))
            for x in inputs
        }
        data = {x.name: numpy_helper.from_array(x.known[s]) for x in inputs if x.known and x.rank <= 1}
        return shape_inference.infer_node_outputs(schema, node, types, data)

    inferred = [infer(scenario) for scenario in SCENARIOS]
    reads_exact = node.op_type in ("Shape", "Size") or all(x.is_exact for x in inputs)
    for name in node.output:
        types = [each[name].tensor_type for each in inferred]
        assert all(t.HasField("shape") and all(d.HasField("dim_value") for d in t.shape.dim) for t in types), node
        dtype = helper.tensor_dtype_to_np_dtype(types[0].elem_type)
        shape = [Extent(d.dim_value for d in dims) for dims in zip(*(t.shape.dim for t in types), strict=True)]
        yield dtype, shape, reads_exact and dtype not in table.OPERATORS[node.op_type].rounds
