"""Prints how npuc's time and peak memory grow with ten times the layers or the batch, and what a model
of more than 2 GB takes."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from processes import NPUC, measure, print_headings, print_row


class Network:
    def __init__(self, shape: list[int]) -> None:
        self.shape = shape
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def add(self, op: str, *inputs: str, **attributes: list[int]) -> str:
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def weight(self, *shape: int) -> str:
        values = (self.random.random(shape, dtype=np.float32) - 0.5) / shape[0]
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def residual(self, x: str) -> str:
        hidden = self.add("Relu", self.add("Conv", x, self.weight(32, 32, 3, 3), pads=[1] * 4))
        return self.add("Add", x, self.add("Conv", hidden, self.weight(32, 32, 1, 1)))

    def attention(self, x: str) -> str:
        normal = self.add("LayerNormalization", x, self.weight(64))
        q, k, v = (self.add("MatMul", normal, self.weight(64, 64)) for _ in range(3))
        scores = self.add("MatMul", q, self.add("Transpose", k, perm=[0, 2, 1]))
        return self.add("Add", x, self.add("MatMul", self.add("Softmax", scores), v))

    def dense(self, x: str) -> str:
        return self.add("Add", x, self.add("MatMul", x, self.weight(self.shape[-1], self.shape[-1])))

    def save(self, block: str, blocks: int, path: Path) -> None:
        x = "x"
        for _ in range(blocks):
            x = getattr(self, block)(x)
        ends = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self.shape)] for name in ("x", x)
        ]
        model = helper.make_model(
            helper.make_graph(self.nodes, "g", *ends), opset_imports=[helper.make_opsetid("", 18)]
        )
        model.graph.initializer.extend(self.weights)
        onnx.save(model, path, save_as_external_data=True, location="weights")


CASES = [
    ("residual", 100, [1, 32, 56, 56]),
    ("residual", 1000, [1, 32, 56, 56]),
    ("attention", 100, [1, 64, 64]),
    ("attention", 1000, [1, 64, 64]),
    ("residual", 8, [64, 32, 56, 56]),
    ("residual", 8, [640, 32, 56, 56]),
    ("dense", 36, [16, 4096]),
]


def main() -> None:
    print_headings(["Blocks", "Input"], ["Model MB", "Compile", "Run", "Timing alone"])
    for block, blocks, shape in CASES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            Network(shape).save(block, blocks, folder / "model.onnx")
            size = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
            artifact = folder / "model.npu"
            compiled = measure(NPUC, "compile", folder / "model.onnx", "-o", artifact, "--threads", 1)
            runs = [
                measure(NPUC, "run", artifact, flag, "--json", "--threads", 1)
                for flag in ("--random", "--timing-only")
            ]
            print_row(f"{blocks} {block}", shape, f"{size:.0f}", compiled, *runs)


if __name__ == "__main__":
    main()
