"""Pipes as compilers emit them, their short form, and their misuse."""

import numpy as np
import pytest

import spirvm
from spirvm.diagnostics import Kind
from spirvm.ops.pipes.ends import grant
from tests.support import Out

DOUBLE = """kernel void k(read_only pipe int in, write_only pipe int2 out, global int *sums) {
    int x;
    reserve_id_t id = work_group_reserve_read_pipe(in, get_local_size(0));
    if (is_valid_reserve_id(id)) {
        read_pipe(in, id, get_local_size(0) - 1 - get_local_id(0), &x);
        work_group_commit_read_pipe(in, id);
        int2 both = (int2)(x, 2 * x);
        sums[get_global_id(0)] = write_pipe(out, &both);
    }
}"""


def test_a_pipeline_stage(run, producer, level):
    arguments = np.arange(10, dtype=np.int32), Out(np.int32, (7, 2)), Out(np.int32, 12)
    ran = run(DOUBLE, *arguments, items=12, group=4, producer=producer, level=level)
    assert ran.findings == []
    assert ran.outputs[0].tolist() == [[x, 2 * x] for x in (3, 2, 1, 0, 7, 6, 5)]
    assert ran.outputs[1].tolist() == [0] * 7 + [-1] + [0] * 4


def test_the_command_line(spirvm_command, compile_cl, tmp_path):
    (module := tmp_path / "k.spv").write_bytes(compile_cl(DOUBLE))
    line = ["run", module, "--global", 2, "i32:5,6", "zeros:i32:2x2", "zeros:i32:2"]
    assert spirvm_command(*line, "--save", f"1={tmp_path / 'out.npy'}").exit_code == 0
    assert np.load(tmp_path / "out.npy").tolist() == [[6, 12], [5, 10]]


@pytest.mark.parametrize("pipe", [None, 3, np.zeros(0, np.int32), np.zeros((), np.int32)])
def test_what_is_no_pipe(run, pipe):
    with pytest.raises(spirvm.Error, match="argument 0"):
        run(DOUBLE, pipe, Out(np.int32, (1, 2)), Out(np.int32, 1))


def test_requests_are_granted_in_turn():
    rng = np.random.default_rng(0)
    for room in range(60):
        wanted, left, want = rng.integers(0, 9, 20), room, []
        for count in wanted:
            want.append(0 < count <= left)
            left -= count * want[-1]
        assert grant(wanted, room).tolist() == want


def test_a_seed_changes_the_order_of_packets(run):
    source = "kernel void k(write_only pipe int p) { int i = get_global_id(0); write_pipe(p, &i); }"
    plain, seeded = (run(source, Out(np.int32, 40), items=40, seed=s).outputs[0] for s in (0, 1))
    assert plain.tolist() == sorted(seeded) == list(range(40)) != seeded.tolist()


RESERVE, COMMIT = "reserve_id_t id = reserve_write_pipe(p, 2);", "commit_write_pipe(p, id);"
SHARED = "reserve_id_t id = work_group_reserve_write_pipe(p, 2);"
MISUSES = {
    f"{RESERVE} write_pipe(p, id, 1, &x); {COMMIT}": None,
    f"{RESERVE} write_pipe(p, id, 2, &x); {COMMIT}": "index 2 in a reservation of 2",
    f"{RESERVE} {COMMIT} write_pipe(p, id, 0, &x);": "already committed",
    f"{RESERVE} {COMMIT} {COMMIT}": "already committed",
    f"{RESERVE} if (get_global_id(0)) {COMMIT}": "has not committed",
    f"{SHARED} {COMMIT}": "another work-item commits too",
    f"reserve_id_t id = reserve_write_pipe(p, 101); {COMMIT}": "is not valid",
    f"reserve_id_t id = CLK_NULL_RESERVE_ID; if (is_valid_reserve_id(id)) {COMMIT}": None,
    "long y = 1; write_pipe(wide, &y);": "packets of 8 bytes with a pipe whose packets have 4",
    "reserve_id_t ids[17]; for (x = 0; x < 17; x++) ids[x] = reserve_write_pipe(p, 1);"
    "while (x--) commit_write_pipe(p, ids[x]);": "more than 16 reservations",
}


@pytest.mark.parametrize(("body", "says"), MISUSES.items())
def test_misuse(run, body, says):
    source = (
        f"kernel void k(write_only pipe int p, write_only pipe long wide) {{ int x = 1; {body} }}"
    )
    findings = run(source, Out(np.int32, 100), Out(np.int32, 2), items=2).findings
    assert [(f.kind, says in f.message) for f in findings] == [(Kind.PIPE_MISUSE, True)] * bool(
        says
    )


@pytest.mark.parametrize(
    ("kernel", "says"), [("both", "both a read-only and a write-only"), ("read", "never written")]
)
def test_misuse_across_kernels(compile_cl, capsys, kernel, says):
    source = """
    kernel void gap(write_only pipe int p) { commit_write_pipe(p, reserve_write_pipe(p, 1)); }
    kernel void read(read_only pipe int p) { int x; read_pipe(p, &x); if (x) printf("set"); }
    kernel void both(read_only pipe int p, write_only pipe int q) {
        int x; read_pipe(p, &x); write_pipe(q, &x);
    }"""
    cl, said = spirvm.cl, []
    [device] = cl.clGetDeviceIDs(cl.clGetPlatformIDs()[0], cl.CL_DEVICE_TYPE_ALL)
    context = cl.clCreateContext(None, [device], said.append)
    queue, pipe = cl.clCreateCommandQueue(context, device), cl.clCreatePipe(context, 0, 4, 2)
    cl.clBuildProgram(program := cl.clCreateProgramWithIL(context, compile_cl(source)))
    for name in ("gap", kernel):
        made = cl.clCreateKernel(program, name)
        for index in range(1 + (name == "both")):
            cl.clSetKernelArg(made, index, pipe)
        cl.clEnqueueTask(queue, made)
    cl.clFinish(queue)
    assert [says in text for text in said] == [True]
