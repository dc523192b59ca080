"""What only a process of its own can show: memory caps, full disks and signals."""

import io
import resource
import signal
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import parser

HEADER = '<ir_version: 8, opset_import: ["" : 17, "own" : 1]>\n'
MODULE = "target generic\noutput y f16[16]\nkernel spin(y)\nprogram cores=1 {\n%s\n}\n"


@pytest.fixture
def capped(npuc, tmp_path):
    def run(*arguments, file_bytes=resource.RLIM_INFINITY):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

        command = [npuc.path, *map(str, arguments)]
        return subprocess.run(command, preexec_fn=cap, cwd=tmp_path, capture_output=True, text=True)

    return run


def check_refused(result, code, cause):
    assert result.returncode == 1, result.stderr
    assert result.stderr.startswith(f"error[{code}]"), result.stderr
    assert cause in result.stderr


def save_model(folder, text):
    onnx.save(parser.parse_model(HEADER + text), folder / "m.onnx")
    return "compile", "m.onnx", "-o", "m.npu"


def function(name, body):
    return f'<domain: "own", opset_import: ["" : 17, "own" : 1]> {name} (a) => (b) {{ {body} }}\n'


CALLER = "g (float[2] x) => (float y) { y = own.f0(x) }\n"
DOUBLING = "".join(function(f"f{n}", f"t = own.f{n + 1}(a) b = own.f{n + 1}(t)") for n in range(40))
MODELS = [
    (CALLER + function("f0", "b = own.f0(a)"), "E400002", "calls itself"),
    (CALLER + DOUBLING + function("f40", "b = Neg(a)"), "E700001", "--max-nodes"),
    ("g (float[2] x) => (float y) { a = Add(x, y) y = Neg(a) }", "E400002", '"y" is used'),
    ("g (float[2] x) => (float y) { y = Add(x, ghost) }", "E400002", '"ghost" is used'),
    ("g (float[4294967296, 4294967296] x) => (float y) { y = Neg(x) }", "E100004", "too many elements"),
    (
        "g (float[1] x) => (float y) <float[1] one = {1}, int64[2] size = {200000, 200000}>"
        "{ big = Expand(one, size) n = ArgMax(big) y = Reshape(x, n) }",
        "E700001",
        "--max-tensor-bytes",
    ),
]


@pytest.mark.parametrize(("text", "code", "cause"), MODELS, ids=[cause for _, _, cause in MODELS])
def test_a_hostile_model_is_refused_under_a_cap(capped, tmp_path, text, code, cause):
    check_refused(capped(*save_model(tmp_path, text)), code, cause)
    assert [file.name for file in tmp_path.iterdir()] == ["m.onnx"]


def test_an_endless_loop_ends(capped, tmp_path):
    body = "b (int64 i, bool c, float[1] v) => (bool d, float[1] w) { d = Identity(c) w = Neg(v) }"
    text = f'g (float[1] x) => (float y) <bool yes = {{1}}> {{ y = Loop<body = {body}>("", yes, x) }}'
    save_model(tmp_path, text)
    check_refused(
        capped("run", "m.onnx", "--random", "--max-loop-passes", 500), "E700001", "--max-loop-passes"
    )


def test_nested_loops_in_assembly_are_refused_before_they_run(capped, tmp_path):
    (tmp_path / "m.asm").write_text(MODULE % "loop r1, 100000\nloop r2, 100000\nadd r3, r1, r2\nend\nend")
    check_refused(capped("asm", "m.asm", "-o", "m.npu"), "E700001", "--max-instructions")
    assert capped("asm", "m.asm", "-o", "m.npu", "--max-instructions", 10**11).returncode == 0
    check_refused(capped("run", "m.npu"), "E700001", "--max-instructions")


def test_files_with_no_end_or_no_bottom_are_refused(capped, tmp_path):
    check_refused(capped("compile", "/dev/zero", "-o", "m.npu"), "E700001", "--max-piped-bytes")
    check_refused(capped("plan", "/dev/zero", "-o", "plan.csv"), "E700001", "--max-text-bytes")
    (tmp_path / "deep.json").write_text('{"cores": ' + "[" * 200000 + "]" * 200000 + "}")
    check_refused(capped("targets", "deep.json"), "E700001", "--max-nesting")
    check_refused(capped("diff", "deep.json", "deep.json"), "E700001", "--max-nesting")
    check_refused(capped("rules", "list", "--rules", "deep.json"), "E400006", "deep.json")


def test_an_archive_that_unpacks_too_far_is_refused(capped, digits, tmp_path):
    array = io.BytesIO()
    np.save(array, np.zeros(20 << 20, np.uint8))
    with zipfile.ZipFile(tmp_path / "in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("image.npy", array.getvalue())
    result = capped("run", digits, "--inputs", "in.npz", "--max-tensor-bytes", "16MiB")
    check_refused(result, "E700001", "--max-tensor-bytes")


def test_numpy_files_give_one_result_however_they_are_saved(capped, digits, tmp_path):
    image = np.load(digits.parent / "seven.npz")["image"]
    outputs = set()
    for array in [image, np.asfortranarray(image), image.astype(">f4"), image.astype(np.float64)]:
        np.savez_compressed(tmp_path / "输入 1.npz", image=array)
        result = capped("run", digits, "--inputs", "输入 1.npz", "-o", "out.npz")
        assert result.returncode == 0
        assert ("note: converted" in result.stderr) == (array.itemsize == 8)
        outputs.add((tmp_path / "out.npz").read_bytes())
    assert len(outputs) == 1


def test_a_full_disk_is_an_error_and_keeps_the_earlier_artifact(capped, digits, tmp_path):
    (tmp_path / "m.npu").write_text("earlier")
    check_refused(capped("compile", digits, "-o", "m.npu", file_bytes=4096), "E400001", "m.npu")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("m.npu", "earlier")]
    check_refused(capped("compile", digits, "-o", "/dev/full"), "E400001", "No space left")


def test_a_killed_compile_keeps_the_earlier_artifact(npuc, tmp_path):
    save_model(
        tmp_path, "g (float16[4096, 4096] a, float16[4096, 4096] b) => (float16 y) { y = MatMul(a, b) }"
    )
    (tmp_path / "m.npu").write_text("earlier")
    command = [npuc.path, "compile", "m.onnx", "-o", "m.npu", "-O2", "-v"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert (tmp_path / "m.npu").read_text() == "earlier"
