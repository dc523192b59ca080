"""Turns on tiling search, fusion and double buffering one after another, for four 3x3 convolutions."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SHAPE = [8, 256, 28, 28]
STEPS = ["tiling-search", "fusion", "double-buffer"]


def write_model(path: Path) -> None:
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for layer in range(4):
        for name, shape in ((f"w{layer}", (256, 256, 3, 3)), (f"b{layer}", (256,))):
            weights.append(numpy_helper.from_array(random.normal(0, 0.03, shape).astype(np.float32), name))
        operands = [f"x{layer}", f"w{layer}", f"b{layer}"]
        nodes.append(helper.make_node("Conv", operands, [f"c{layer}"], f"conv{layer}", pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [f"c{layer}"], [f"x{layer + 1}"], f"relu{layer}"))
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, SHAPE)] for name in ("x0", "x4")]
    graph = helper.make_graph(nodes, "ladder", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npuc", default="build/bin/npuc")
    npuc = parser.parse_args().npuc
    print("| Step | Kernels | Simulated us | Speed-up | Cube busy | DMA busy | GM traffic |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    times = []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "ladder.onnx"
        write_model(model)
        for step, label in enumerate(["None", *(f"+ {name}" for name in STEPS)]):
            flags = [f"--disable={name}" for name in STEPS[step:]]
            run = json.loads(
                subprocess.check_output([npuc, "run", model, "--timing-only", "--check", "--json", *flags])
            )
            times.append(run["time_us"])
            traffic = (run["gm_read_bytes"] + run["gm_write_bytes"]) / 1e6
            cells = [label, len(run["kernels"]), f"{times[-1]:.0f}", f"{times[0] / times[-1]:.2f}x"]
            cells += [f"{run['cube_use']:.0%}", f"{run['dma_use']:.0%}", f"{traffic:.0f} MB"]
            print("| " + " | ".join(map(str, cells)) + " |")


if __name__ == "__main__":
    main()
