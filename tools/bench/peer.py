"""Prints the seconds of one ONNX Runtime inference on one thread, for the model in a folder."""

import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime


def main() -> None:
    folder = Path(sys.argv[1])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"), options)
    inputs = dict(np.load(folder / "inputs.npz"))
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 2:
        start = time.perf_counter()
        session.run(None, inputs)
        seconds.append(time.perf_counter() - start)
    print(median(seconds))


if __name__ == "__main__":
    main()
