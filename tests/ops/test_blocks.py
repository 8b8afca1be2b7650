"""Device-side enqueue as the translator emits it: clang 22's back end cannot compile it."""

import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import spirvm
from cts_subset.api.support import eventually
from spirvm.diagnostics import Kind
from tests.support import ROOT, Out

PRELUDE = """
#define Q get_default_queue()
#define THEN(n, ...) enqueue_kernel(Q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(n), __VA_ARGS__)
"""


def kernel(body, before=""):
    return f"{PRELUDE}{before}\nkernel void k(global int *out) {{ clk_event_t e, u; {body} }}"


@pytest.mark.parametrize("bits", [32, 64])
def test_a_recursive_sum(run, compile_cl, level, bits):
    fold = """global int rounds;
    void fold(global int *x, int half_) {
        if (half_) THEN(half_, ^{
            x[get_global_id(0)] += x[get_global_id(0) + half_];
            if (get_global_id(0) == 0) { printf("%d ", ++rounds); fold(x, half_ / 2); }
        });
    }"""
    source = kernel('printf("go "); if (Q != CLK_NULL_QUEUE) fold(out, 32);', fold)
    # With line tables, the translator aborts at a comparison of queues.
    module = compile_cl(source, level=level, address_bits=bits, lines=False)
    ran = run(module, data := np.arange(64, dtype=np.int32))
    assert (ran.findings, ran.printed, data[0]) == ([], "go 1 2 3 4 5 6 ", 2016)


def test_local_arguments_and_a_captured_pipe(run):
    source = f"""{PRELUDE} kernel void k(write_only pipe int out, int n) {{
        THEN(n, ^(local void *p) {{
            local int *tile = p;
            tile[get_local_id(0)] = get_local_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            write_pipe(out, &tile[n - 1 - get_local_id(0)]);
        }}, 4u * n);
    }}"""
    ran = run(source, Out(np.int32, 4), 4)
    assert (ran.findings, ran.outputs[0].tolist()) == ([], [3, 2, 1, 0])


def test_the_findings_of_children_are_counted_together(run):
    [finding] = run(kernel("THEN(2, ^{ out[4] = 1; });"), Out(np.int32, 4), items=3).findings
    assert (finding.kind, finding.occurrences) == (Kind.OUT_OF_BOUNDS, 6)
    assert (finding.kernel, finding.memory.name) == ("__k_block_invoke", "out")


MISUSE = Kind.ENQUEUE_MISUSE
USER, SET = "u = create_user_event();", "set_user_event_status(u, CL_COMPLETE);"
FINDINGS = {
    f"{USER} THEN(1, 1, &u, NULL, ^{{ *out = 1; }}); {SET} release_event(u);": None,
    f"{USER} THEN(1, 1, &u, NULL, ^{{ *out = 1; }});": MISUSE,
    f"{USER} {SET} {SET}": MISUSE,
    f"{USER} release_event(u); {SET}": MISUSE,
    f"{USER} set_user_event_status(u, CL_RUNNING);": MISUSE,
    f"THEN(1, 0, NULL, &u, ^{{ *out = 1; }}); {SET}": MISUSE,
    f"{USER} capture_event_profiling_info(u, CLK_PROFILING_COMMAND_EXEC_TIME, out);": MISUSE,
    "retain_event(CLK_NULL_EVENT);": MISUSE,
    "enqueue_kernel(Q, 7, ndrange_1D(1), ^{ *out = 1; });": MISUSE,
    "THEN(2, ^{ *out = get_global_id(0); });": Kind.DATA_RACE,
    "int x; THEN(1, ^{ *out = x; });": Kind.UNINITIALIZED,
    "int x = 1, *p = &x; THEN(1, ^{ int y[9] = {0}; *out = *p + y[*out]; });": Kind.OUT_OF_BOUNDS,
    "local int x; x = 1; local int *p = &x; THEN(1, ^{ *out = *p; });": Kind.OUT_OF_BOUNDS,
}


@pytest.mark.parametrize(("body", "kind"), FINDINGS.items())
def test_findings(run, body, kind):
    findings = run(kernel(body), Out(np.int32, 4)).findings
    assert [finding.kind for finding in findings] == [kind] * bool(kind)


def test_a_failed_event_fails_its_dependents_and_the_parent(run):
    body = f"{USER} THEN(1, 1, &u, NULL, ^{{ *out = 1; }}); set_user_event_status(u, -3);"
    with pytest.raises(spirvm.Error, match="status -3"):
        run(kernel(body), out := np.zeros(1, np.int32))
    assert out[0] == 0


@pytest.mark.parametrize("block", ["again(out);", "while (*(volatile global int *)out == 0);"])
def test_the_timeout_covers_children(run, block):
    source = kernel("again(out);", f"void again(global int *out) {{ THEN(1, ^{{ {block} }}); }}")
    with pytest.raises(spirvm.LimitReached, match=r"'k' was stopped at its timeout of 0\.2 s"):
        run(source, Out(np.int32, 1), timeout=0.2)


@pytest.mark.parametrize(("options", "want"), [("", [-101] * 3), ("-g", [-102, -160, -57])])
def test_only_a_debug_build_says_why_an_enqueue_failed(compile_cl, options, want):
    source = kernel("""
        queue_t none = CLK_NULL_QUEUE;
        out[0] = enqueue_kernel(none, 0, ndrange_1D(1), ^{});
        out[1] = enqueue_kernel(Q, 0, ndrange_1D(9999, 9999), ^{});
        e = CLK_NULL_EVENT;
        out[2] = THEN(1, 1, &e, NULL, ^{});""")
    program = spirvm.load(compile_cl(source), options)
    program.run("k", out := np.zeros(3, np.int32), global_size=1)
    assert (list(program.kernels), out.tolist()) == (["k"], want)


def test_events_run_out_and_come_back(run):
    body = """u = create_user_event();
    if (is_valid_event(u)) atomic_inc(out);
    if (get_global_id(0) == 0) release_event(u);"""
    assert run(kernel(body), Out(np.int32, 1), items=66000).outputs[0][0] == (1 << 16) + 1


@pytest.mark.parametrize("example", ["evens", "halve"])
def test_cc_offers_the_features_without_loading_their_host_functions(example, tmp_path):
    line = ["-m", "spirvm", "cc", f"examples/{example}.cl", "-o", tmp_path / "k.spv"]
    subprocess.run([sys.executable, *line], cwd=ROOT, check=True, timeout=120)
    assert spirvm.load(tmp_path / "k.spv").kernels


def test_an_interrupt_stops_children(compile_cl):
    again = "void again(global int *out) { THEN(1, ^{ *out = 1; again(out); }); }"
    program, out = spirvm.load(compile_cl(kernel("again(out);", again))), np.zeros(1, np.int32)

    def interrupt():
        assert eventually(out.any)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        program.run("k", out, global_size=1, timeout=30)
