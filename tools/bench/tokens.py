"""Prints the host's time for one token of a decoder that Optimum has exported, beside ONNX Runtime's."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from processes import NPUC, measure, measure_once, print_headings, print_row

PROMPT, TOKENS = 12, 40
Step = dict[str, np.ndarray]


def make_steps() -> list[Step]:
    """A prompt, and then single tokens."""
    ids = np.random.default_rng(0).integers(100, 2000, (1, PROMPT + TOKENS))
    positions = np.arange(PROMPT + TOKENS)[np.newaxis]
    ends = range(PROMPT, PROMPT + TOKENS + 1)
    return [
        {
            "input_ids": ids[:, first:end],
            "position_ids": positions[:, first:end],
            "attention_mask": np.ones((1, end), np.int64),
        }
        for first, end in zip([0, *ends], ends, strict=False)
    ]


def peer_seconds(model: Path, steps: list[Step], threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(model), options)
    ports = [port for port in session.get_inputs() if port.name.startswith("past")]
    caches = [np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in ports]
    seconds = []
    for step in steps:
        start = time.perf_counter()
        states = {port.name: cache for port, cache in zip(ports, caches, strict=True)}
        _, *caches = session.run(None, step | states)
        seconds.append(time.perf_counter() - start)
    return median(seconds[1:])


def write_steps(steps: list[Step], folder: Path) -> Path:
    folder.mkdir()
    for index, step in enumerate(steps):
        np.savez(folder / f"{index:03}.npz", allow_pickle=False, **step)
    return folder


def report(model: Path, scratch: Path) -> None:
    artifact = scratch / "model.npu"
    lengths = "batch_size=1", "sequence_length=1~512", "past_sequence_length=0~1023"
    dims = [word for length in lengths for word in ("--dim", length)]
    measure_once((NPUC, "compile", model, "-o", artifact, "--state", "past_key_values.*=present.*", *dims))
    steps = make_steps()
    whole, prompt = write_steps(steps, scratch / "whole"), write_steps(steps[:1], scratch / "prompt")

    def milliseconds(*flags: object) -> str:
        running = NPUC, "run", artifact, *flags, "--steps"
        return (
            f"{1e3 * (measure(*running, whole).seconds - measure(*running, prompt).seconds) / TOKENS:.0f} ms"
        )

    print_headings(["Threads"], ["ONNX Runtime", "npuc", "With --allow-overflow"])
    for threads in (1, 2):
        print_row(
            threads,
            f"{1e3 * peer_seconds(model, steps, threads):.0f} ms",
            milliseconds("--threads", threads),
            milliseconds("--threads", threads, "--allow-overflow"),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        report(parser.parse_args().model, Path(scratch))


if __name__ == "__main__":
    main()
