"""Prints npuc's own times, for whole processes, as multiples of one ONNX Runtime inference on one thread."""

import sys
import tempfile
from pathlib import Path

from processes import NPUC, measure, measure_once, print_headings, print_row
from speed import HERE, exported
from workloads import WORKLOADS

MODELS = ("resnet50@1", "bert_base@1", "vit_b_16@1")


def report(name: str, folder: Path, scratch: Path) -> None:
    artifact = scratch / "model.npu"
    compiling = (NPUC, "compile", folder / "model.onnx", "-o", artifact, "--threads", 1)
    running = (NPUC, "run", artifact, "--inputs", folder / "inputs.npz", "--threads")
    cold = measure(*compiling)
    cached = ("env", f"NPUC_CACHE={scratch / name}", *compiling)
    measure_once(cached)
    warm, values = measure(*cached), measure(*running, 1)
    timing = measure(NPUC, "run", artifact, "--timing-only", "--threads", 1)
    peer = float(measure_once((sys.executable, HERE / "peer.py", folder)).output)
    model_bytes = sum(path.stat().st_size for path in folder.glob("model.*"))
    print_row(
        name,
        f"{peer:.3f} s",
        *(f"{each.seconds / peer:.2f}" for each in (cold, warm, values, timing)),
        f"{measure(*running, 1, '--check').seconds / values.seconds:.2f}",
        f"{values.seconds / measure(*running, 2).seconds:.2f}",
        f"{cold.megabytes:.0f} MB for {model_bytes / 1e6:.0f}",
    )


def report_precisions(folder: Path, scratch: Path) -> None:
    """Without the replay, which random weights may cause in one precision and not in another."""
    artifact, inputs = scratch / "model.npu", folder / "inputs.npz"
    precisions = {"fp16": (), "bf16": (), "int8": ("--calibrate", inputs, "--tolerance", 1)}
    compiling = NPUC, "compile", folder / "model.onnx", "-o", artifact, "--target", "ascend910b2"
    cells = []
    for precision, flags in precisions.items():
        measure_once((*compiling, "--precision", precision, *flags))
        run = measure(NPUC, "run", artifact, "--inputs", inputs, "--threads", 1, "--allow-overflow")
        cells.append(f"{precision} {run.seconds:.3f} s")
    print(f"\nRuns of {folder.name} on ascend910b2: {', '.join(cells)}")


def main() -> None:
    ratios = ["Compile", "With the cache", "Run", "Timing alone", "Checker over run", "Gain of two threads"]
    print_headings(["Workload"], ["ONNX Runtime", *ratios, "Compile's memory"])
    with tempfile.TemporaryDirectory() as scratch:
        chosen = [workload for workload in WORKLOADS if workload.name in MODELS]
        folders = {workload.name: exported(workload, NPUC.parents[1] / "bench") for workload in chosen}
        for name, folder in folders.items():
            report(name, folder, Path(scratch))
        report_precisions(folders[MODELS[0]], Path(scratch))


if __name__ == "__main__":
    main()
