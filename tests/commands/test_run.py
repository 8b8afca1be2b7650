import json
import os
import pty
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.support import ROOT, spirvm_command

SAXPY = "saxpy.spv --global 4"
SHIFT = "shift.spv --global 4 --local 4 zeros:i32:4 local:16"
SPIN = "kernel void k(volatile global int *flag) { while (!*flag) {} }"
SPECIALISED = """
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
OpDecorate %value SpecId 7
%void = OpTypeVoid
%int = OpTypeInt 32 0
%pointer = OpTypePointer CrossWorkgroup %int
%value = OpSpecConstant %int 5
%signature = OpTypeFunction %void %pointer
%k = OpFunction %void None %signature
%out = OpFunctionParameter %pointer
%entry = OpLabel
OpStore %out %value
OpReturn
OpFunctionEnd
"""
pytestmark = pytest.mark.usefixtures("folder")


def run(line):
    return spirvm_command("run", *line.split())


def report(line):
    result = run(f"{line} --json")
    data = json.loads(result.stdout)
    assert (data["version"], data["exit_status"]) == (1, result.exit_code)
    return data


def start(line, **options):
    return subprocess.Popen([sys.executable, ROOT / "cli.py", "run", *line.split()], **options)


def read_terminal(terminal, until=None):
    seen = b""
    try:
        while not (until and until in seen) and (more := os.read(terminal, 4096)):
            seen += more
    except OSError:  # the other end has closed
        pass
    return seen


def test_changed_buffers_are_shown():
    result = run(f"{SAXPY} -2.5e0 arange:f32:4 f32:1,1,1,1")
    assert result.exit_code == 0
    assert result.output == "argument 2 'y': f32[4], 3 changed: [1.0, -1.5, -4.0, -6.5]\n"


@pytest.mark.parametrize(
    "x",
    ["x.npy", "x.csv", "f32:x.csv", "raw:f32:x.bin", "f32:0,1,2,3", "arange:f32:2x2", "ro:x.npy"],
)
def test_every_form_of_a_buffer(folder, x):
    values = np.arange(4, dtype=np.float32)
    np.save("x.npy", np.asfortranarray(values.reshape(2, 2).astype(">f4")))
    values.tofile("x.bin")
    (folder / "x.csv").write_text("a;b\n0;1,0\n2;3\n")
    assert report(f"{SAXPY} y=zeros:f32:4 2 {x}")["buffers"][1]["values"] == [0, 2, 4, 6]


def test_random_inputs_repeat_and_differ_between_arguments():
    x, y = (b["values"] for b in report(f"{SAXPY} 0 random:f16:200 random:f16:200")["buffers"])
    assert x != y and 0 <= min(x) < 0.1 and 0.9 < max(x) < 1
    again = report(f"{SAXPY} 0 random:f16:200 random:f16:200:1 --seed 5")["buffers"]
    assert [buffer["values"] for buffer in again] == [x, x]


@pytest.mark.parametrize("item", ["value:item.npy", "value:item.bin", "-2,0.25"])
def test_every_form_of_a_value(module, item):
    module("""typedef struct { char tag; double weight; } Item;
    kernel void k(global double *out, int2 v, Item item, global int *p, local int *tile) {
        tile[1] = v.x * v.y;
        *out = tile[1] + item.tag * item.weight + (p ? 0 : 100);
    }""")
    struct = np.array([(-2, 0.25)], np.dtype("i1,f8", align=True))
    np.save("item.npy", struct)
    struct.tofile("item.bin")
    assert report(f"k.spv --global 1 zeros:f64:1 -3,4 {item} null local:8")["buffers"][0][
        "values"
    ] == [87.5]


def test_a_guessed_element_type_is_said(module, folder):
    module("kernel void k(global float *x) { *x += 1; }", producer="backend")
    (folder / "x.csv").write_text("1.5\n")
    result = run("k.spv --global 1 x.csv")
    assert "read as f32" in result.stderr and "[2.5]" in result.stdout


def test_assembly_and_specialisation_constants(folder):
    (folder / "k.spvasm").write_text(SPECIALISED)
    assert "[5]" in run("k.spvasm --global 1 zeros:i32:1").stdout
    assert "[-9]" in run("k.spvasm --global 1 zeros:i32:1 --spec 7=-9").stdout
    assert "the module has 7" in run("k.spvasm --global 1 zeros:i32:1 --spec 8=1").stderr


def test_saving_leaves_the_input_alone():
    np.save("y.npy", np.ones((2, 2), np.float32))
    assert run(f"{SAXPY} 1 arange:f32:4 y.npy --save 2=out.npy --save x=x.csv").exit_code == 0
    assert np.load("out.npy").tolist() == [[1, 2], [3, 4]]
    assert np.loadtxt("x.csv").tolist() == [0, 1, 2, 3]
    assert run(f"{SAXPY} 1 arange:f32:4 y.npy --save 2=./y.npy").exit_code == 2
    assert np.load("y.npy").tolist() == [[1, 1], [1, 1]]


def test_a_full_disk_leaves_the_earlier_file(folder):
    (folder / "y.npy").write_text("earlier")
    before = sorted(os.listdir())
    line = f"{SAXPY} 1 arange:f32:4 zeros:f32:99999 --save y=y.npy"
    small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))}
    with start(line, stderr=subprocess.PIPE, **small) as child:
        assert b"y.npy: File too large" in child.stderr.read()
    assert child.returncode == 6
    assert (folder / "y.npy").read_text() == "earlier" and sorted(os.listdir()) == before


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ("y=f32:0,1,2,3", 0, "matches exactly"),
        ("2=f64:0,1,2,3.00001", 0, "within the tolerance (1 not exactly)"),
        ("2=f64:0,1,2,3.00001 --rtol 0", 1, "1 of 4 elements: [3] is 3.0, expected 3.00001"),
        ("y=f32:0,1,2.5,3", 1, "[2] is 2.0, expected 2.5"),
        ("y=f32:0,1,2.5,3 --atol 0.5", 0, "within the tolerance"),
        ("y=f32:0,1,nan,3", 1, "expected nan"),
        ("y=f32:0,1,2,9 --global 5", 3, "expected 9.0"),
    ],
)
def test_expectations(options, status, said):
    line = f"{SAXPY} 1 arange:f32:4 zeros:f32:4 --expect {options}"
    assert said in run(line).stdout
    assert report(line)["exit_status"] == status


def test_a_finding_is_an_error_unless_allowed_or_unchecked():
    assert [f["kind"] for f in report(SHIFT)["findings"]] == ["data-race"]
    assert "error[data-race]" in run(SHIFT).stderr
    allowed = run(f"{SHIFT} --allow data-race:tile")
    assert allowed.exit_code == 0 and "allowed[data-race]" in allowed.stderr
    assert run(f"{SHIFT} --checks none").exit_code == 0


def test_failing_fast_reports_one_finding_and_saves_nothing():
    line = f"{SAXPY} 1 zeros:f32:3 zeros:f32:3 --save y=y.npy"
    assert len(report(f"{line} --fail-fast")["findings"]) == 1
    assert not os.path.exists("y.npy")
    assert len(report(line)["findings"]) == 2  # one for x and one for y


@pytest.mark.parametrize(
    ("statement", "causes"),
    [
        ("out[i] = i", []),
        ("out[i] = get_sub_group_id()", ["sub-group size"]),
        ("out[i] = atomic_inc(out + 64)", ["seed"]),
    ],
)
def test_shaking_says_what_the_result_depends_on(module, statement, causes):
    module(f"kernel void k(global int *out) {{ int i = get_global_id(0); {statement}; }}")
    data = report("k.spv --global 64 --local 64 zeros:i32:65 --shake")
    assert (data["shake"]["depends_on"], data["exit_status"]) == (causes, len(causes))
    said = (
        f"depends on the {causes[0]}" if causes else "the same with 5 seeds and 6 sub-group sizes"
    )
    assert said in run("k.spv --global 64 --local 64 zeros:i32:65 --shake").stdout


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        (f"{SAXPY} 1", 2, "saxpy(float a, global const float* x, global float* y)"),
        (f"{SAXPY} 1 null null --kernel nope", 2, "no kernel 'nope', only: saxpy"),
        (f"{SAXPY} 1 null null --glbal 4", 2, "--global"),
        (f"{SAXPY} 1 null null --local 0", 2, "local size"),
        (f"{SAXPY} 1 null null --local 99999999", 2, "local size"),
        (f"{SAXPY} 1 null null --checks race", 2, "not a kind of finding"),
        (f"{SAXPY} 1 null null --save a=a.npy", 2, "'a' is not a buffer"),
        (f"{SAXPY} 1 null zeros:f32:4 --save y=no/y.npy", 2, "folder does not exist"),
        (f"{SAXPY} 1 null zeros:f32:4 --expect y=f32:1", 2, "4 elements, but 1"),
        (f"{SAXPY} 1 y=null y=null", 2, "given twice"),
        (f"{SAXPY} 1 null z=null", 2, "no argument 'z'"),
        (f"{SAXPY} one null null", 2, "argument 0 'a': is a value"),
        (f"{SAXPY} 1e40 null null", 2, "does not fit"),
        (f"{SAXPY} 1 1,2 null", 2, "f32:1,2,3"),
        (f"{SAXPY} 1 zeros:f31:4 null", 2, "'f31' is not an element type"),
        (f"{SAXPY} 1 arange:u8:300 null", 2, "does not fit in u8"),
        (f"{SAXPY} 1 gone.npy null", 2, "gone.npy: No such file"),
        (f"{SAXPY} 1 zeros:f32:99999999x99999999 null", 6, "larger than"),
        ("saxpy.spv --global 1,2,3,4", 2, "1 to 3 sizes"),
        ("gone.spv", 2, "gone.spv: No such file"),
        ("empty.spv", 4, "empty.spv: "),
        ("truncated.spv", 4, "truncated.spv: "),
        ("text.spv", 4, "text.spv: "),
        ("bad.spvasm", 4, "OpNonsense"),
        ("vulkan.spvasm", 5, "vulkan.spvasm: "),
    ],
)
def test_bad_input_gets_one_line_and_its_status(folder, line, status, said):
    (folder / "empty.spv").touch()
    (folder / "truncated.spv").write_bytes((folder / "saxpy.spv").read_bytes()[:-10])
    (folder / "text.spv").write_text("\x1b[2J is no module")
    (folder / "bad.spvasm").write_text("OpNonsense")
    (folder / "vulkan.spvasm").write_text("OpCapability Shader\nOpMemoryModel Logical GLSL450")
    result = run(line)
    assert (result.exit_code, result.stdout) == (status, "")
    [message] = result.stderr.splitlines()
    assert said in message and message.isprintable()


def test_a_failure_is_json_too():
    assert report("gone.spv")["status"] == "usage"


def test_source_is_refused_with_the_line_that_compiles_it():
    result = spirvm_command("run", "my k.cl")
    assert result.exit_code == 2
    assert "spirvm cc 'my k.cl' -o 'my k.spv'" in result.stderr


def test_a_bug_of_ours_has_its_own_status(monkeypatch):
    monkeypatch.setattr("spirvm.commands.run.perform", lambda *args: 1 // 0)
    result = run(f"{SAXPY} 1 null null")
    assert result.exit_code == 70 and "bug in spirvm" in result.stderr


def test_a_timeout_is_a_limit(module):
    assert run(f"{module(SPIN)} --global 1 zeros:i32:1 --timeout 0.05").exit_code == 6


def test_a_long_launch_shows_progress_until_ctrl_c(module):
    terminal, inside = pty.openpty()
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    line = f"{module(SPIN)} --global 1 zeros:i32:1 --timeout 60"
    with start(line, stderr=inside, **default) as child:
        os.close(inside)
        assert b"0 of 1 work-items" in read_terminal(terminal, b"work-items")
        child.send_signal(signal.SIGINT)
        assert read_terminal(terminal).endswith(b"interrupted\r\n")
    os.close(terminal)
    assert child.returncode == 130


def test_printf_cannot_act_on_a_terminal_but_is_exact_elsewhere(module):
    line = module(r'kernel void k() { printf("\033[2J%d\n", 7); }') + " --global 1"
    assert run(line).stdout_bytes == b"\x1b[2J7\n"
    assert report(line)["printed"] == "\x1b[2J7\n"
    terminal, inside = pty.openpty()
    with start(line, stdout=inside):
        os.close(inside)
        assert read_terminal(terminal) == b"\\x1b[2J7\r\n"
    os.close(terminal)


def test_an_empty_list_of_checks_does_not_turn_them_off():
    result = spirvm_command("run", *SHIFT.split(), "--checks", "")
    assert result.exit_code == 2 and "cannot be empty" in result.stderr


def test_a_long_double_too_large_for_json_is_shown_as_text():
    np.save("x.npy", np.full(2, np.finfo(np.longdouble).max))
    assert report(f"{SAXPY} 0 x.npy zeros:f32:4")["exit_status"] == 0
