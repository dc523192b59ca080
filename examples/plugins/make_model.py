"""Writes a small model that uses both example operators, and inputs for it."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

TEXT = """
<ir_version: 8, opset_import: ["" : 17, "com.example" : 1]>
bags (int64[24, 50] ids) => (float[24, 64] y) {
  [bag] pooled = com.example.EmbeddingBag(table, ids)
  [squash] bounded = Tanh(pooled)
  [project] hidden = MatMul(bounded, weights)
  [snake] y = com.example.Snake<epsilon = 0.001>(hidden, alpha)
}
"""


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    constants = {
        "table": random.normal(size=(1000, 96)),
        "weights": random.normal(size=(96, 64)),
        "alpha": random.uniform(0.5, 2, size=64),
    }
    model = parser.parse_model(TEXT)
    for name, values in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "bags.onnx")
    np.savez(folder / "bags.npz", ids=random.integers(0, 1000, size=(24, 50)))


if __name__ == "__main__":
    command_line = argparse.ArgumentParser(description=__doc__)
    command_line.add_argument("folder", type=Path, help="where bags.onnx and bags.npz go")
    main(command_line.parse_args().folder)
