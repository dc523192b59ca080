"""What a worker does for one point."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

Result = dict[str, Any]

METRICS = ["time_us", "cycles", "cube_use", "dram_bytes", "arena_bytes", "weight_bytes", "kernels"]


def failure(reason: str) -> Result:
    return {"status": "failed", "error": " ".join(reason.split())}


def evaluate(npuc: str, folder: str, model: str, arguments: list[str], timeout: float) -> Result:
    """Compiles and times the model. Relative paths start at `folder`."""

    def call(*words: str) -> str:
        command = [npuc, *words]
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=timeout, check=True
        ).stdout

    with tempfile.TemporaryDirectory(prefix="npuc-sweep-") as scratch:
        artifact = str(Path(scratch) / "model.npu")
        try:
            call("compile", str(Path(folder) / model), "-o", artifact, "--threads=1", *arguments)
            run = json.loads(call("run", artifact, "--timing-only", "--json", "--threads=1"))
            memory = json.loads(call("inspect", artifact, "--json"))["memory"]
        except subprocess.CalledProcessError as error:
            return failure(error.stderr or f"npuc ended with status {error.returncode}")
        except subprocess.TimeoutExpired:
            return failure(f"npuc took more than {timeout:g} s")
        except OSError as error:
            return failure(str(error))
    figures = run | memory | {"kernels": len(run["kernels"])}
    return {"status": "ok"} | {metric: figures[metric] for metric in METRICS}
