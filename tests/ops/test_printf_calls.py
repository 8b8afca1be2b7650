"""printf in a launch. The formatting itself is tested in tests/extinst and cts_subset."""

import pytest

from tests.support import Out


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_output_is_in_work_item_order_across_batches(run, seed):
    source = """kernel void k() {
        uint i = get_global_id(0);
        if (i % 5001 == 0) printf("%u", i);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i % 5001 == 0) printf(i & 1 ? " odd\\n" : " %s\\n", "even");
    }"""
    want = [f"{i} {'odd' if i & 1 else 'even'}" for i in range(0, 102400, 5001)]
    assert run(source, items=102400, group=64, seed=seed).printed.splitlines() == want


def test_calls_that_do_not_fit_the_buffer_fail_whole(run):
    source = (
        'kernel void k(global int *status) { status[get_global_id(0)] = printf("%60000d", 1); }'
    )
    with pytest.warns(UserWarning, match="printf buffer"):
        ran = run(source, Out("i4", 20), items=20)
    fitting = (1 << 20) // 60000
    assert ran.printed == "1".rjust(60000) * fitting
    assert ran.outputs[0].tolist() == [0] * fitting + [-1] * (20 - fitting)


@pytest.mark.parametrize(
    "arguments",
    ['"%d", 1.5f', '"%f", 1', '"%s", 1', '"%d %d", 1', '"%ld", -1', '"%v4hld", (int2)1', '"%n", 1'],
)
def test_a_format_that_its_arguments_do_not_fit_is_a_finding(run, arguments):
    ran = run(f"kernel void k(global int *p) {{ *p = printf({arguments}); }}", Out("i4", 1))
    assert [finding.kind for finding in ran.findings] == ["printf-misuse"]
    assert (ran.printed, ran.outputs[0][0]) == ("", -1)


def test_an_integer_may_be_wider_than_its_conversion(run, producer):
    ran = run('kernel void k() { printf("%d;", get_global_id(0)); }', items=2, producer=producer)
    assert (ran.findings, ran.printed) == ([], "0;1;")


@pytest.mark.parametrize(("format", "kinds"), [("%.2s", []), ("%s", ["out-of-bounds"])])
def test_a_string_ends_with_its_allocation(run, format, kinds):
    source = f"""constant char text[2] = {{'h', 'i'}};
    kernel void k() {{ printf("{format}", text); }}"""
    ran = run(source)
    assert ([finding.kind for finding in ran.findings], ran.printed) == (kinds, "hi")
