import csv
import json
import shutil
import subprocess
import sys
import time
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from distributed import Client
from npuc_sweep.outputs import mark_pareto

BIN = Path(sys.executable).parent


def command(npuc, *arguments):
    return [BIN / "npuc-sweep", "--npuc", npuc, *map(str, arguments)]


def sweep(npuc, *arguments):
    return subprocess.run(command(npuc, *arguments), capture_output=True, text=True, timeout=300)


def rows_in(folder):
    with (folder / "results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_local_sweep_records_failures_and_resumes(npuc, digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = '=数字 $x$, "a".onnx'
    shutil.copy(digits, model)
    grid = [model, "-o", "out", "--flag", 'disable=,"fusion,streams"']
    first = sweep(npuc.path, *grid, "--set", "cores=1,0")
    assert first.returncode == 0, first.stderr
    assert "[4/4" in first.stderr
    rows = rows_in(tmp_path / "out")
    assert [row["status"] for row in rows] == ["ok", "ok", "failed", "failed"]
    assert rows[0]["model"] == "'" + model
    assert "error[E400005]" in rows[2]["error"]
    direct = json.loads(
        npuc("run", digits, "--set=cores=1", "--disable=fusion,streams", "--timing-only", "--json")
    )
    assert float(rows[1]["time_us"]) == direct["time_us"]
    assert [row["pareto"] for row in rows] == ["1", "0", "", ""]
    assert model in "".join(ElementTree.parse("out/pareto.svg").getroot().itertext())

    with open("out/journal.jsonl", "a") as journal:
        journal.write('\n{"key": "cut sh')
    second = sweep(npuc.path, *grid, "--set", "cores=1,0,2")
    assert "6 points, of which 4 are done" in second.stderr
    assert rows_in(tmp_path / "out")[:4] == rows
    assert "of which 6 are done" in sweep(npuc.path, *grid, "--set", "cores=1,0,2").stderr


def test_a_cluster_survives_a_killed_worker(npuc, digits, tmp_path):
    # Each call notes its worker and then waits, so the kill is sure to find a point under way.
    gate = tmp_path / "gate"
    gate.write_text(
        f'#!/bin/sh\ntouch "{tmp_path}/busy.$PPID"\n'
        f'until [ -e "{tmp_path}/open" ]; do sleep 0.05; done\nexec "{npuc.path}" "$@"\n'
    )
    gate.chmod(0o755)
    contact = tmp_path / "scheduler.json"
    loopback = [
        "--host=127.0.0.1",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
        f"--scheduler-file={contact}",
    ]
    processes = [subprocess.Popen([BIN / "dask", "scheduler", "--port=0", *loopback])]
    try:
        processes += [
            subprocess.Popen([BIN / "dask", "worker", "--nthreads=1", "--no-nanny", *loopback])
            for _ in range(2)
        ]
        with Client(scheduler_file=contact, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        arguments = [digits, "-o", tmp_path / "out", "--scheduler", address, "--set", "cores=1,2,3,4,5,6"]
        processes.append(subprocess.Popen(command(gate, *arguments)))
        wait_until(lambda: all((tmp_path / f"busy.{worker.pid}").exists() for worker in processes[1:3]))
        processes[1].kill()
        processes[1].wait()
        (tmp_path / "open").touch()
        assert processes[-1].wait(timeout=120) == 0
    finally:
        (tmp_path / "open").touch()
        for process in processes:
            process.kill()
            process.wait()
    assert [(row["cores"], row["status"]) for row in rows_in(tmp_path / "out")] == [
        (n, "ok") for n in "123456"
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--set", "cores"], 2, "NAME=A,B,C"),
        (["--set", "cores=1", "--set", "cores=2"], 2, "swept twice"),
        (["--cost", "area"], 2, "--cost takes one of"),
        (["absent.onnx"], 1, "cannot read the model"),
    ],
)
def test_bad_input_is_refused_before_any_work(npuc, digits, tmp_path, arguments, status, cause):
    refused = sweep(npuc.path, digits, *arguments, "-o", tmp_path / "out")
    assert refused.returncode == status
    assert refused.stderr.startswith("error[E4") and cause in refused.stderr
    assert not (tmp_path / "out").exists()


def test_the_front_holds_the_points_that_nothing_beats():
    points = [("a", 1, 9), ("a", 1, 9), ("a", 1, 10), ("a", 2, 9), ("a", 3, 4), ("b", 3, 20)]
    rows = [
        {"model": model, "status": "ok", "cores": str(cores), "time_us": us} for model, cores, us in points
    ]
    mark_pareto(rows, "cores")
    assert [row["pareto"] for row in rows] == [1, 1, 0, 0, 1, 1]
