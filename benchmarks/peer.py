"""A network with the shape of the one that rclip runs: ViT-B/32 at 256 pixels, in ONNX Runtime.

Its weights are random, which makes no difference to its time.
"""

import time

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

SIDE, PATCH, WIDTH, LAYERS, HEADS, EMBEDDING = 256, 32, 768, 12, 12, 512


def build() -> bytes:
    random = np.random.default_rng(0)
    nodes, constants = [], []

    def constant(value: np.ndarray) -> str:
        constants.append(numpy_helper.from_array(value, f"constant{len(constants)}"))
        return constants[-1].name

    def weights(*shape: int) -> str:
        return constant(random.standard_normal(shape, np.float32) * np.float32(0.02))

    def op(kind: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def linear(x: str, inputs: int, outputs: int) -> str:
        return op("Add", op("MatMul", x, weights(inputs, outputs)), weights(outputs))

    def norm(x: str) -> str:
        return op("LayerNormalization", x, constant(np.ones(WIDTH, np.float32)), weights(WIDTH))

    def reshape(x: str, *shape: int) -> str:
        return op("Reshape", x, constant(np.array(shape, np.int64)))

    def heads(x: str, order: list[int]) -> str:
        split = reshape(linear(x, WIDTH, WIDTH), -1, HEADS, WIDTH // HEADS)
        return op("Transpose", split, perm=order)

    patches = op("Conv", "pixels", weights(WIDTH, 3, PATCH, PATCH), strides=[PATCH, PATCH])
    x = op("Concat", weights(1, WIDTH), op("Transpose", reshape(patches, WIDTH, -1)), axis=0)
    x = norm(op("Add", x, weights((SIDE // PATCH) ** 2 + 1, WIDTH)))
    for _ in range(LAYERS):
        y = norm(x)
        attention = op("Softmax", op("MatMul", heads(y, [1, 0, 2]), heads(y, [1, 2, 0])))
        mixed = op("Transpose", op("MatMul", attention, heads(y, [1, 0, 2])), perm=[1, 0, 2])
        x = op("Add", x, linear(reshape(mixed, -1, WIDTH), WIDTH, WIDTH))
        x = op("Add", x, linear(op("Gelu", linear(norm(x), WIDTH, 4 * WIDTH)), 4 * WIDTH, WIDTH))
    first = op("Gather", x, constant(np.array([0], np.int64)))
    output = op("MatMul", norm(first), weights(WIDTH, EMBEDDING))
    graph = helper.make_graph(
        nodes,
        "vit",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, EMBEDDING])],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return model.SerializeToString()


def forward_pass_seconds() -> float:
    """The median CPU time of one float32 pass on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(build(), options, ["CPUExecutionProvider"])
    pixels = np.random.default_rng(0).standard_normal((1, 3, SIDE, SIDE), np.float32)
    times = []
    for _ in range(25):
        start = time.thread_time()
        session.run(None, {"pixels": pixels})
        times.append(time.thread_time() - start)
    return float(np.median(times))
