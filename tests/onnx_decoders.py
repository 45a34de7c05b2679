"""Small decoders with a cache of keys and values, in the spellings of several exporters."""

import numpy as np
from onnx import TensorProto, helper
from onnx_graphs import make_model

LAYERS, HEADS, KEY_HEADS, HEAD_SIZE, WORDS, MAX_LENGTH = 2, 4, 2, 16, 20, 300
WIDTH = HEADS * HEAD_SIZE
PASTS = [f"past_{index}" for index in range(2 * LAYERS)]
PRESENTS = [name.replace("past", "present") for name in PASTS]
LEAST = float(np.finfo("f4").min)
SCALE = HEAD_SIZE**-0.25
CONTRIB = {"domain": "com.microsoft", "num_heads": HEADS}


class Decoder:
    """It takes "ids", "mask" and the pasts. Positions follow from the past's shape. `spelling` names a method."""

    def __init__(self, spelling):
        self.random, self.nodes, self.constants = np.random.default_rng(0), [], {}
        self.key_heads = HEADS if spelling == "multi_head" else KEY_HEADS
        add = self.add
        self.length = self.extent(add("Concat", PASTS[0], axis=-2), 2)
        self.total = add("Add", self.length, self.extent("ids", 1))
        positions = add("Range", self.length, self.total, 1)
        is_earlier = add("LessOrEqual", add("Range", 0, self.total, 1), add("Unsqueeze", positions, [1]))
        self.is_seen = add("And", is_earlier, add("Unsqueeze", add("Cast", "mask", to=TensorProto.BOOL), [1, 2]))
        self.bias = add("Where", self.is_seen, 0.0, LEAST)

        x = add("Gather", self.random.normal(size=(WORDS, WIDTH)), "ids")
        x = add("Add", x, add("Gather", self.random.normal(size=(MAX_LENGTH, WIDTH)), positions))
        for self.layer in range(LAYERS):
            parts = [self.dense(x, heads * HEAD_SIZE) for heads in (HEADS, self.key_heads, self.key_heads)]
            x = add("Tanh", add("Add", x, self.dense(getattr(self, spelling)(*parts), WIDTH)))
        add("Identity", self.dense(x, WORDS), outputs=["logits"])

        inputs = dict.fromkeys(["ids", "mask"], np.zeros((1, 1), "i8")) | self.empty_pasts(1)
        self.model = make_model(self.nodes, inputs, ["logits", *PRESENTS], self.constants, opset=23)
        self.model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        for port in self.model.graph.output:
            port.type.tensor_type.elem_type = TensorProto.FLOAT

    def empty_pasts(self, batch):
        return dict.fromkeys(PASTS, np.zeros((batch, self.key_heads, 0, HEAD_SIZE), "f4"))

    def add(self, op, *inputs, outputs=None, **attributes):
        """An input that is no name is a constant."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, outputs or [name], name, **attributes))
        return self.nodes[-1].output[0]

    def constant(self, values):
        array = np.asarray(values)
        self.constants[name := f"c{len(self.constants)}"] = array.astype("f4") if array.dtype.kind == "f" else array
        return name

    def extent(self, x, axis):
        return self.add("Gather", self.add("Shape", x), axis)

    def dense(self, x, outputs):
        return self.add("MatMul", x, self.random.normal(size=(WIDTH, outputs)) / WIDTH**0.5)

    def heads(self, x):
        return self.add("Transpose", self.add("Reshape", x, [0, 0, -1, HEAD_SIZE]), perm=[0, 2, 1, 3])

    def merged(self, x):
        return self.add("Reshape", self.add("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, -1])

    @property
    def pasts(self):
        return PASTS[2 * self.layer :][:2]

    @property
    def outputs(self):
        return [f"attended_{self.layer}", *PRESENTS[2 * self.layer :][:2]]

    def cached(self, *parts):
        joins = zip(self.pasts, parts, self.outputs[1:], strict=True)
        return [self.add("Concat", past, self.heads(x), axis=-2, outputs=[present]) for past, x, present in joins]

    def repeated(self, cache):
        """For each head of the queries."""
        add = self.add
        batch, total = (add("Unsqueeze", self.extent(cache, axis), [0]) for axis in (0, 2))
        wanted = add("Concat", batch, [-1, HEADS // KEY_HEADS], total, [HEAD_SIZE], axis=0)
        wide = add("Expand", add("Unsqueeze", cache, [2]), add("Where", add("Equal", wanted, -1), 1, wanted))
        return add("Reshape", wide, add("Concat", batch, [HEADS], total, [HEAD_SIZE], axis=0))

    def attended(self, q, k, v, weigh, turn=None):
        add = self.add
        k, v = map(self.repeated, self.cached(k, v))
        turned = turn(k) if turn else add("Transpose", k, perm=[0, 1, 3, 2])
        scores = add("MatMul", add("Mul", self.heads(q), SCALE), add("Mul", turned, SCALE))
        return self.merged(add("MatMul", weigh(scores), v))

    def masked_softmax(self, scores, bias):
        weights = self.add("Softmax", self.add("Add", scores, bias), axis=-1)
        return self.add("Where", self.add("IsNaN", weights), 0.0, weights)

    def torchscript(self, *parts):
        return self.attended(
            *parts, lambda x: self.masked_softmax(x, self.add("Where", self.is_seen, [0.0], [-np.inf]))
        )

    def dynamo(self, *parts):
        def turn(k):
            leading, total = self.add("Shape", k, end=2), self.add("Shape", k, start=2, end=3)
            flat = self.add("Reshape", k, self.add("Concat", [-1], total, [HEAD_SIZE], axis=0))
            shape = self.add("Concat", leading, [HEAD_SIZE], total, axis=0)
            return self.add("Reshape", self.add("Transpose", flat, perm=[0, 2, 1]), shape)

        return self.attended(*parts, lambda x: self.masked_softmax(x, self.bias), turn)

    def sliced_mask(self, *parts):
        def weigh(scores):
            bias = self.add("Slice", self.bias, [0], self.add("Shape", scores, start=3), [3])
            return self.add("Softmax", self.add("Add", scores, bias))

        return self.attended(*parts, weigh)

    def chosen_scores(self, *parts):
        return self.attended(*parts, lambda x: self.add("Softmax", self.add("Where", self.is_seen, x, -1e4)))

    def unmasked(self, *parts):
        return self.attended(*parts, lambda x: self.add("Softmax", x))

    def opset23(self, q, k, v):
        return self.merged(self.add("Attention", self.heads(q), *self.cached(k, v), self.is_seen))

    def attention_with_past(self, *parts):
        options = {"q_num_heads": HEADS, "kv_num_heads": KEY_HEADS, "is_causal": 1, "outputs": self.outputs}
        return self.add("Attention", *parts, self.bias, *self.pasts, **options)

    def multi_head(self, *parts):
        mask = self.add("Cast", "mask", to=TensorProto.INT32)
        inputs = *parts, self.random.normal(size=3 * WIDTH), mask, "", *self.pasts
        return self.add("MultiHeadAttention", *inputs, unidirectional=1, outputs=self.outputs, **CONTRIB)

    def group_query(self, *parts):
        add = self.add
        lasts = add("Cast", add("Sub", add("ReduceSum", "mask", [1], keepdims=0), 1), to=TensorProto.INT32)
        total = add("Cast", self.extent("mask", 1), to=TensorProto.INT32)
        angles = np.outer(np.arange(MAX_LENGTH), 0.5 ** np.arange(HEAD_SIZE // 2))
        inputs = add("Concat", *parts, axis=-1), "", "", *self.pasts, lasts, total, np.cos(angles), np.sin(angles)
        return add("GroupQueryAttention", *inputs, kv_num_heads=KEY_HEADS, do_rotary=1, outputs=self.outputs, **CONTRIB)

    # Padding would change what these give.

    def mean_of_cache(self, q, k, v):
        mean = self.add("ReduceMean", self.repeated(self.add("Add", *self.cached(k, v))), [2])
        return self.merged(self.add("Add", self.heads(q), mean))

    def softmax_over_queries(self, *parts):
        return self.attended(*parts, lambda x: self.add("Softmax", self.add("Add", x, self.bias), axis=2))

    def floor_under_mask(self, *parts):
        return self.attended(
            *parts, lambda x: self.add("Softmax", self.add("Max", self.add("Add", x, self.bias), -2.0))
        )

    def negated_mask(self, *parts):
        def weigh(scores):
            return self.add("Softmax", self.add("Mul", self.add("Add", scores, self.add("Tanh", self.bias)), -1.0))

        return self.attended(*parts, weigh)

    def folded_length(self, *parts):
        def turn(k):
            return self.add("Reshape", k, [0, 0, HEAD_SIZE, -1])

        return self.attended(*parts, lambda x: self.masked_softmax(x, self.bias), turn)

    def last_keys(self, q, k, v):
        k, v = (self.add("Slice", x, [-3], [MAX_LENGTH], [2]) for x in self.cached(k, v))
        return self.merged(self.add("Attention", self.heads(q), k, v))
