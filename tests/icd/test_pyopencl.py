"""Python hosts, through PyOpenCL's own loader."""

import sys
import textwrap

import pytest

PRELUDE = """
import sys, time, warnings, numpy as np, pyopencl as cl
warnings.filterwarnings("ignore", "Pre-build attribute")
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
def launch(name, value=0):
    program = cl.Program(context, open(sys.argv[1], "rb").read()).build()
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.int32([value]))
    return buffer, cl.Kernel(program, name)(queue, (1,), None, buffer)
"""


@pytest.fixture
def host(spirvm, module):
    def run(script, *options):
        script = PRELUDE + textwrap.dedent(script)
        done = spirvm("exec", *options, "--", sys.executable, "-c", script, module)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def test_output_keeps_its_order_and_exit_leaves_work_behind(host):
    script = """
    print("before")
    launch("say", 7)
    queue.finish()
    print("after")
    buffer, spinning = launch("spin")
    copying = cl.enqueue_copy(queue, np.int32([0]), buffer, is_blocking=False)
    while spinning.command_execution_status > cl.command_execution_status.RUNNING:
        time.sleep(0.001)
    """
    assert host(script) == "before\nkernel 7\nafter\n"


def test_an_interrupt_reaches_the_host_and_stops_the_launch(host):
    script = """
    import os, signal, threading
    from traceback import extract_stack
    signal.signal(signal.SIGINT, signal.default_int_handler)
    def interrupt_the_wait(main=threading.get_ident()):
        while "_step_towards" not in str(extract_stack(sys._current_frames()[main])):
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)
    try:
        _, event = launch("spin")
        while event.command_execution_status > cl.command_execution_status.RUNNING:
            time.sleep(0.001)
        threading.Thread(target=interrupt_the_wait).start()
        try:
            queue.finish()
        finally:
            time.sleep(0)
    except KeyboardInterrupt:
        print("interrupted")
    while event.command_execution_status > 0:
        time.sleep(0.001)
    launch("say", 1)[1].wait()
    """
    assert host(script) == "interrupted\nkernel 1\n"


def test_the_collector_does_not_wait_for_a_copy_from_within_the_launch_before_it(host):
    # PyOpenCL's event of a copy waits for it when it is freed.
    script = """
    import gc
    for _ in range(3):
        gate = cl.UserEvent(context)
        cl.enqueue_barrier(queue, [gate])
        buffer, _ = launch("increment", 1)
        cycle = [cl.enqueue_copy(queue, out := np.int32([0]), buffer, is_blocking=False)]
        cycle.append(cycle)
        gate.set_status(0)
        gc.set_threshold(1, 1, 1)
        del cycle
        queue.finish()
        gc.set_threshold(700, 10, 10)
    print(out[0], gc.isenabled())
    """
    assert host(script) == "2 True\n"


def test_source_is_refused_by_default(host):
    script = """
    try:
        cl.Program(context, "kernel void k() {}").build()
    except cl.Error as error:
        print(error)
    """
    log = host(script)
    assert "BUILD_PROGRAM_FAILURE" in log and "spirvm cc" in log and "--source" in log


def test_source_gets_options_headers_macros_and_a_log(host, tmp_path):
    (tmp_path / "on disk").mkdir()
    (tmp_path / "on disk" / "two.h").write_text("#define TWO 2\n")
    script = f"""
    header = cl.Program(context, "int three(void);")
    main = cl.Program(context, '''
        #include <two.h>
        #include "three.h"
        #if !defined(cl_khr_fp64) || defined(cl_khr_gl_sharing)
        #error "wrong macros"
        #endif
        __attribute__((reqd_work_group_size(1, 1, 1)))
        kernel void k(global const int *unused)
        {{ printf("%d%d%d\\\\n", ONE, TWO, three()); }}''')
    main.compile(["-DONE=1", '-I "{tmp_path}/on disk"'], headers=[("three.h", header)])
    other = cl.Program(context, "int three(void) {{ return 3; }}").compile()
    kernel = cl.link_program(context, [main, other]).k
    kernel(queue, (1,), None, None).wait()
    print(*(kernel.get_arg_info(0, getattr(cl.kernel_arg_info, n)) for n in ("TYPE_NAME", "NAME")))
    try:
        cl.Program(context, "kernel void k() {{ undeclared = 1; }}").build()
    except cl.Error as error:
        print("undeclared identifier" in str(error))
    """
    assert host(script, "--source") == "123\nint* unused\nTrue\n"


def test_pyopencls_algorithms(host):
    script = """
    import pyopencl.array as array
    from pyopencl import algorithm, clrandom, scan
    x = np.random.default_rng(1).integers(0, 1000, 700, np.int32)
    a = array.to_device(queue, x)
    assert ((a * 2 + 1).get() == x * 2 + 1).all()
    assert array.sum(a).get() == x.sum()
    sums = scan.InclusiveScanKernel(context, np.int32, "a+b", neutral="0")(a.copy())
    assert (sums.get() == x.cumsum()).all()
    sort = algorithm.RadixSort(context, "int *a", key_expr="a[i]", sort_arg_names=["a"])
    assert (sort(a, key_bits=10)[0][0].get() == np.sort(x)).all()
    drawn = clrandom.PhiloxGenerator(context, seed=1).uniform(queue, 4000, np.float32).get()
    print(0 <= drawn.min() and drawn.max() <= 1 and abs(drawn.mean() - 0.5) < 0.03)
    """
    # The scan reads this global buffer after a barrier that fences only local memory.
    # Its second level also gets one buffer as its input and as its restrict output.
    allowed = "--allow=data-race:psc_partial_scan_buffer", "--allow=broken-restrict@*scan*"
    assert host(script, "--source", *allowed) == "True\n"
