import json
import shlex

from tests.support import spirvm_command

SOURCE = """
typedef struct { int a; float b; } Pair;
__attribute__((reqd_work_group_size(4, 2, 1)))
kernel void fixed(global float4 *x, local int *tile, float2 v, Pair pair) {
    local int mine[8];
    int i = get_local_linear_id();
    mine[i] = tile[i] = pair.a;
    x[i].x += v.y + pair.b + mine[i];
}
int elsewhere(int);
kernel void unlinked(global int *out) { *out = elsewhere(1); }
"""


def test_kernels_are_shown_with_their_requirements(module):
    shown = spirvm_command("info", module(SOURCE)).stdout
    assert "kernel fixed(global float4* x, local int* tile, float2 v, Pair pair)\n" in shown
    assert "requires a work-group size of 4,2,1\n  local memory: 32 bytes" in shown
    assert "elsewhere" in shown.partition("cannot run: ")[2]


def test_the_line_to_paste_runs(module):
    data = json.loads(spirvm_command("info", module(SOURCE), "--json").stdout)
    examples = {kernel["name"]: kernel["example"] for kernel in data["kernels"]}
    assert examples["unlinked"] is None
    result = spirvm_command(*shlex.split(examples["fixed"])[1:])
    assert result.exit_code == 0 and "8 changed" in result.stdout


def test_a_name_cannot_act_on_a_terminal_or_a_shell(folder):
    data = (folder / "saxpy.spv").read_bytes().replace(b"saxpy\0", b"\x1b'\n$(\0")
    (folder / "odd.spv").write_bytes(data)
    shown = spirvm_command("info", "odd.spv").stdout
    assert "kernel \\x1b'\\n$((" in shown
    assert "\\x1b\\x27\\x0a\\x24\\x28' " in shown
