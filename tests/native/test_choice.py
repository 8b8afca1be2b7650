"""Which engine runs a launch, and what the user is told."""

import gc
import json
import sys
import weakref

import numpy as np
import pytest

import spirvm
from spirvm import cl
from spirvm.engine import choice
from spirvm.engine.checkpoint import Checkpoint
from spirvm.engine.executable import Executable
from spirvm.engine.native import obstacles
from spirvm.engine.native.attempt import Attempt
from spirvm.runtime.commands import engines
from tests.runtime.test_host_mistakes import Host, run_unseen
from tests.support import ROOT, compile_cl, spirvm_command

SOURCE = """
kernel void hash(global uint *x, int rounds) {
    size_t i = get_global_id(0);
    x[i] += 1;
    for (int n = 0; n < rounds; n++) x[i] = x[i] * 3 + 1;
}
kernel void late_fault(global uint *x, int rounds) {
    for (int n = 0; n < rounds; n++) x[0] += 1;
    x[rounds] = 0;
}
kernel void say(global uint *x) { printf("%u\\n", *x); }"""


@pytest.fixture
def reasons(monkeypatch):
    found, launch = [], Executable._launch

    def noting(*given):
        found.append((outcome := launch(*given)).interpreted)
        return outcome

    monkeypatch.setattr(Executable, "_launch", noting)
    monkeypatch.setattr(engines, "_said", set())
    return found


@pytest.fixture
def program():
    return spirvm.load(compile_cl(SOURCE, level=2))


def hashed(x, rounds):
    """The loop's closed form."""
    power = pow(3, rounds, 1 << 33)
    return ((x + 1) * power + (power - 1) // 2) % (1 << 32)


def test_a_tiny_launch_is_not_compiled(program, reasons, monkeypatch):
    monkeypatch.setattr(choice.Choice, "native", None)
    program.run("hash", np.zeros(4, "u4"), 2, global_size=4)
    assert reasons == ["has not run for long enough"]


def test_a_kernel_that_is_launched_often_is_compiled(program, reasons):
    x, wanted = np.zeros(4, "u4"), 0
    while None not in reasons and len(reasons) < 5000:
        program.run("hash", x, 20, global_size=4)
        wanted = hashed(wanted, 20)
    assert reasons[-1] is None and x.tolist() == [wanted] * 4


def test_a_faulty_kernel_is_not_compiled_until_a_launch_is_clean(program, reasons, monkeypatch):
    monkeypatch.setattr(choice, "_EXPECTED_LAUNCHES", 1 << 40)
    for rounds in (9, 9, 3, 3):
        program.run("late_fault", np.zeros(4, "u4"), rounds, global_size=1, allow="out-of-bounds")
    assert reasons == ["has findings", "has findings", "has not run for long enough", None]


def test_a_long_first_launch_begins_again_natively(program, reasons):
    x = np.arange(4, dtype="u4")
    program.run("hash", x, 20_000_000, global_size=4)
    assert reasons == [None] and x.tolist() == [hashed(n, 20_000_000) for n in range(4)]


def test_a_long_first_launch_on_much_memory_begins_again_too(program, reasons):
    (x := np.zeros(1 << 21, "u4"))[:4] = range(4)
    program.run("hash", x, 20_000_000, global_size=4)
    assert reasons == [None] and x[:5].tolist() == [*(hashed(n, 20_000_000) for n in range(4)), 0]


@pytest.fixture
def at_once(monkeypatch):
    """A first launch is begun again at the first look at the clock."""
    monkeypatch.setattr(choice, "_LONG_SECONDS", 0)


def test_beginning_again_undoes_a_write_by_address_to_a_buffer_given_twice(reasons, at_once):
    source = """kernel void k(global uint *x, global uint *again, int rounds) {
        global uint *p = (global uint *)((ulong)x + 4);
        *p += 1;
        for (int n = 0; n < rounds; n++) *p = *p * 3 + 1;
    }"""
    x = np.zeros(1 << 21, "u4")
    spirvm.load(compile_cl(source)).run("k", x, x, 2_000_000, global_size=1)
    assert reasons == [None] and x[1] == hashed(0, 2_000_000)


def test_beginning_again_on_shared_memory_keeps_what_the_host_wrote_meanwhile(
    reasons, at_once, monkeypatch
):
    host, restore = Host(), Checkpoint.restore
    (memory := host.usm().view("u4"))[:] = range(64)

    def after_the_host(checkpoint):
        memory[1:8:2] = 99
        restore(checkpoint)

    monkeypatch.setattr(Checkpoint, "restore", after_the_host)
    sparse = "i = 2 * get_global_id(0); *(global char *)(x + i) ^= 1;"
    source = SOURCE.replace("i = get_global_id(0);", sparse)
    cl.clBuildProgram(built := cl.clCreateProgramWithIL(host.context, compile_cl(source)))
    kernel = cl.clCreateKernel(built, "hash")
    cl.clSetKernelArgMemPointerINTEL(kernel, 0, memory)
    cl.clSetKernelArg(kernel, 1, np.int32(2_000_000))
    cl.clEnqueueNDRangeKernel(host.a, kernel, None, 4)
    assert host.kinds() == [] and reasons == [None] and (memory[1:8:2] == 99).all()
    assert memory[:8:2].tolist() == [hashed(n, 2_000_000) for n in (1, 3, 5, 7)]


def test_memory_is_put_back_before_the_interpreter_reports(program):
    x = np.zeros(4, "u4")
    with pytest.raises(spirvm.UndefinedBehavior, match="out-of-bounds"):
        program.run("late_fault", x, 100, global_size=1, engine="native")
    assert x.tolist() == [100, 0, 0, 0]


def test_the_native_engine_says_once_what_it_left(program, capfd, reasons):
    for _ in range(2):
        result = program.run("say", np.ones(1, "u4"), global_size=1, engine="native")
    assert result.printed == "1\n"
    [line] = capfd.readouterr().err.splitlines()
    assert "'say' ran in the interpreter" in line and "printf" in line


def test_without_llvmlite_a_long_launch_gives_one_hint(program, capfd, reasons, monkeypatch):
    monkeypatch.setattr(obstacles, "_has_llvmlite", lambda: False)
    x = np.zeros(4, "u4")
    program.run("hash", x, 2, global_size=4)
    assert not capfd.readouterr().err
    monkeypatch.setattr(engines, "_LONG_SECONDS", 0)
    for _ in range(2):
        program.run("hash", x, 2, global_size=4)
    assert capfd.readouterr().err.count("the extra 'native'") == 1
    assert x[0] == hashed(hashed(hashed(0, 2), 2), 2)


@pytest.mark.parametrize(("start", "kinds"), [(1, []), (2, ["unordered-commands"])])
def test_unordered_native_launches_are_compared_byte_by_byte(reasons, start, kinds):
    host = Host(engine="native")
    for queue, first in (host.a, 0), (host.b, start):
        host.launch(queue, "put", start=first, step=2)
    assert host.kinds() == kinds and reasons[:2] == [None, None]


@pytest.mark.parametrize(("start", "kinds"), [(0, []), (2, ["unordered-commands"])])
def test_an_unordered_launch_may_take_a_struct(reasons, start, kinds):
    host = Host(engine="native")
    source = "typedef struct { int a, b; } S; kernel void k(global int *x, S s) { x[s.a] = s.b; }"
    cl.clBuildProgram(built := cl.clCreateProgramWithIL(host.context, compile_cl(source)))
    cl.clSetKernelArg(kernel := cl.clCreateKernel(built, "k"), 0, host.x)
    cl.clSetKernelArg(kernel, 1, np.array([2, 7], "i4"))
    run_unseen(cl.clEnqueueNDRangeKernel(host.a, kernel, None, 1))
    host.fill(host.b, 4 * start, 4)
    assert host.kinds() == kinds and reasons == [None]


STEERED = {
    "index": "x[at[0]] = 1;",
    "branch": "if (at[0] == 2) x[2] = 1; else x[3] = 1;",
    "through_local_memory": "local int t[2]; t[0] = t[1] = at[0]; x[t[get_local_id(0)]] = 1;",
    "through_a_sum": "x[sub_group_reduce_add(at[0])] = 1;",
    "null_or_not": "(at[0] ? x : 0)[2] = 1;",
    "through_its_own_store": "x[9] = at[0]; x[((volatile global int *)x)[9]] = 1;",
}


@pytest.mark.parametrize("name", STEERED)
def test_unordered_launches_are_compared_with_the_indexes_that_they_read(name, reasons):
    source = f"kernel void k(global int *x, global const int *at) {{ {STEERED[name]} }}"
    for start, kinds in (0, []), (2, ["unordered-commands"]):
        host = Host(engine="native")
        module = compile_cl(source, level=2 * (name == "null_or_not"))  # for an OpSelect
        cl.clBuildProgram(built := cl.clCreateProgramWithIL(host.context, module))
        (at := host.usm().view("i4"))[:] = 2
        cl.clSetKernelArg(kernel := cl.clCreateKernel(built, "k"), 0, host.x)
        cl.clSetKernelArgMemPointerINTEL(kernel, 1, at)
        run_unseen(cl.clEnqueueNDRangeKernel(host.a, kernel, None, 1))
        at[:] = 0
        host.fill(host.b, 4 * start, 4)
        assert host.kinds() == kinds and reasons[0] is None


def test_unordered_launches_are_compared_with_the_addresses_that_they_had(reasons):
    source = """kernel void tell(global ulong *table, global int *x) { table[0] = (ulong)x; }
    kernel void poke(global int *other, global ulong *table, global int *x) {
        table[1] = (ulong)x;
        ((global int *)table[0])[2] = 1;
    }"""
    host = Host(engine="native")
    cl.clBuildProgram(built := cl.clCreateProgramWithIL(host.context, compile_cl(source)))
    table = host.buffer()
    for name, *buffers in ("tell", table, host.x), ("poke", host.buffer(), table, host.x):
        kernel = cl.clCreateKernel(built, name)
        for index, buffer in enumerate(buffers):
            cl.clSetKernelArg(kernel, index, buffer)
        run_unseen(cl.clEnqueueNDRangeKernel(host.a, kernel, None, 1))
    host.fill(host.b, 8, 4)
    assert host.kinds() == ["unordered-commands"] and reasons == [None, None]


def test_launches_that_may_yet_be_compared_keep_no_buffer_alive(reasons):
    host, storages = Host(engine="native"), []
    for items in (1, 2, 3):
        run_unseen(host.launch(host.a, "put", buffer := host.buffer(), items=items))
        storages.append(weakref.ref(buffer.storage))
    del buffer
    run_unseen(host.fill(host.a))
    gc.collect()
    assert reasons == [None] * 3 and not any(each() for each in storages)


def test_shared_memory_is_put_back_after_a_doubt(reasons):
    host = Host(engine="native")
    (memory := host.usm())[:] = 0
    host.launch(host.a, "count", memory, items=65)
    cl.clFinish(host.a)
    assert host.kinds() == ["out-of-bounds"] and (memory.view("i4") == 1).all()


def test_a_rollback_keeps_what_the_host_wrote_between_the_kernels_bytes(monkeypatch):
    host, roll_back = Host(engine="native"), Attempt._roll_back
    (memory := host.usm().view("i4"))[:] = 0

    def after_the_host(attempt):
        memory[1] = 99
        roll_back(attempt)
        seen.append(memory.tolist())

    monkeypatch.setattr(Attempt, "_roll_back", after_the_host)
    seen = []
    host.launch(host.a, "count", memory, step=2, items=33)
    assert host.kinds() == ["out-of-bounds"] and seen[-1] == [0, 99] + [0] * 62
    assert memory.tolist() == [1, 99] + [1, 0] * 31


def test_a_pointer_that_the_host_stored_in_shared_memory_is_followed(reasons):
    host = Host(engine="native")
    (memory := host.usm())[:] = 0
    memory.view("u8")[0] = memory.ctypes.data + 16
    host.launch(host.a, "follow", memory, items=1)
    assert host.kinds() == [] and reasons == [None] and memory.view("i4")[4] == 1


def test_a_pointer_to_another_allocation_is_followed_once_the_interpreter_has(reasons):
    host = Host(engine="native")
    table, kernel = host.usm(), None
    for target in (first := host.usm(), first, host.usm()):
        target[:], table.view("u8")[0] = 0, target.ctypes.data
        kernel = host.kernel("follow", table)
        cl.clSetKernelExecInfo(kernel, cl.CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, True)
        cl.clEnqueueNDRangeKernel(host.a, kernel, None, 4)
        assert host.kinds() == [] and target.view("i4")[:5].tolist() == [1, 1, 1, 1, 0]
    assert [reason is None for reason in reasons] == [False, True, False]
    table.view("u8")[0] = target.ctypes.data
    host.launch(host.a, "follow", table)
    assert host.kinds() == ["undeclared-pointer"]


def test_a_launch_is_compared_with_the_variables_that_it_began_with(reasons):
    source = "global int next; kernel void k(global int *x) { x[next++] = 1; }"
    host = Host(engine="native")
    cl.clBuildProgram(built := cl.clCreateProgramWithIL(host.context, compile_cl(source)))
    cl.clSetKernelArg(kernel := cl.clCreateKernel(built, "k"), 0, host.x)
    for queue in (host.a, host.b, host.a):
        run_unseen(cl.clEnqueueNDRangeKernel(queue, kernel, None, 1))
    assert host.kinds() == [] and reasons == [None] * 3
    data = cl.clEnqueueReadBuffer(host.a, host.x, True, 0, out := np.zeros(4, "i4"))
    assert data and out.tolist() == [1, 1, 1, 0]


def test_a_sub_buffer_beside_a_mapped_one_runs_natively(reasons):
    host = Host(engine="native")
    region = cl.CL_BUFFER_CREATE_TYPE_REGION
    low, high = (cl.clCreateSubBuffer(host.x, 0, region, (at, 128)) for at in (0, 128))
    held = cl.clEnqueueMapBuffer(host.a, low, True, cl.CL_MAP_WRITE, 0, 16)
    host.launch(host.a, "put", high)
    assert host.kinds() == [] and reasons == [None] and held
    host.launch(host.a, "put", low)
    assert host.kinds() == ["mapped-buffer"] and "the check 'mapped-buffer'" in reasons[1]


def test_only_a_mapped_argument_keeps_a_launch_in_the_interpreter(reasons):
    host = Host(engine="native")
    other = host.buffer()
    held = cl.clEnqueueMapBuffer(host.a, host.x, True, cl.CL_MAP_READ, 0, 16)
    for buffer in (other, other, host.x):
        host.launch(host.a, "put", buffer)
    assert host.kinds() == ["mapped-buffer"] and held
    assert [reason is None for reason in reasons] == [True, True, False]


HOST = """import sys, numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue, program = cl.CommandQueue(context), cl.Program(context, open(sys.argv[1], "rb").read())
x = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(4, "u4"))
kernel = program.build().hash
for _ in range(3): kernel(queue, (4,), None, x, np.int32(2))
program.say(queue, (1,), None, x).wait()
"""


def test_exec_counts_each_kernels_launches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    (tmp_path / "k.spv").write_bytes(compile_cl(SOURCE))
    flags = "--statistics", "--engine=native", "--report=report.json"
    done = spirvm_command("exec", *flags, sys.executable, "-c", HOST, "k.spv")
    report = (tmp_path / "report.json").read_text()
    rows = {row["kernel"]: row for row in json.loads(report)["kernels"]}
    assert (rows["hash"]["engine"], rows["hash"]["launches"]) == ("native", 3)
    assert rows["say"]["engine"] == "interpreter" and "printf" in rows["say"]["reason"]
    assert f"say: it {rows['say']['reason']}" in done.stderr
