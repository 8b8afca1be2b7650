"""Group functions as compilers emit them, and what is undefined about them."""

import numpy as np
import pytest

from spirvm import Local
from spirvm.diagnostics import Kind
from tests.support import Out

EXTENSIONS = [
    f"-Dcl_khr_{name}=1"
    for name in (
        "subgroup_ballot subgroup_shuffle subgroup_shuffle_relative subgroup_rotate"
        " subgroup_non_uniform_vote subgroup_non_uniform_arithmetic subgroup_clustered_reduce"
        " work_group_uniform_arithmetic"
    ).split()
]
UNDECLARED = "".join(  # by any header of clang's
    f"int __attribute__((overloadable, convergent)) work_group_{name}(int);"
    for name in ("scan_inclusive_xor", "scan_exclusive_logical_and", "reduce_mul")
)
ITEMS, WIDTH = 32, 8
X = (np.arange(ITEMS, dtype=np.int32) * 7 + 3) % 23 - 9
ROWS, LANE = X.reshape(-1, WIDTH), np.arange(WIDTH)
PACKED = ((ROWS > 0) << LANE).sum(1, keepdims=True)


def kernel(*statements):
    return f"""{UNDECLARED} kernel void k(global const int *in, global int *out) {{
        int i = get_global_id(0), x = in[i], never;
        uint lane = get_sub_group_local_id();
        {"; ".join(statements)};
    }}"""


@pytest.fixture
def launch(run):
    def launch(source, rows=1, *more, **options):
        options = {"items": ITEMS, "sub_group_size": WIDTH, "options": EXTENSIONS, **options}
        return run(source, X, Out(np.int32, (rows, ITEMS)), *more, **options)

    return launch


ANSWERS = {
    "sub_group_reduce_add(x)": ROWS.sum(1, keepdims=True),
    "sub_group_scan_inclusive_min(x)": np.minimum.accumulate(ROWS, 1),
    "sub_group_scan_exclusive_add((float)x)": ROWS.cumsum(1) - ROWS,
    "sub_group_broadcast(x, 3)": ROWS[:, 3:4],
    "!!sub_group_any(x > 11)": (ROWS > 11).any(1, keepdims=True),
    "!!sub_group_all(x > -8)": (ROWS > -8).all(1, keepdims=True),
    "sub_group_shuffle(x, 7 - lane)": ROWS[:, ::-1],
    "sub_group_shuffle_xor(x, 5)": ROWS[:, LANE ^ 5],
    "sub_group_shuffle_up(x, lane % 2)": ROWS[:, LANE & 6],
    "sub_group_shuffle_down(x, 1 - lane % 2)": ROWS[:, LANE | 1],
    "sub_group_rotate(x, 3)": np.roll(ROWS, -3, 1),
    "sub_group_clustered_rotate(x, 1, 2)": ROWS[:, LANE ^ 1],
    "sub_group_clustered_reduce_max(x, 4)": ROWS.reshape(-1, 4).max(1).repeat(4),
    "sub_group_non_uniform_reduce_xor(x)": np.bitwise_xor.reduce(ROWS, 1, keepdims=True),
    "!!sub_group_non_uniform_reduce_logical_and(x)": ROWS.all(1, keepdims=True),
    "sub_group_non_uniform_broadcast(x, 2)": ROWS[:, 2:3],
    "sub_group_broadcast_first(x)": ROWS[:, :1],
    "!!sub_group_elect()": LANE == 0,
    "!!sub_group_non_uniform_all_equal(i / 12)": np.array([[1], [0], [1], [1]]),
    "sub_group_ballot(x > 0).x": PACKED,
    "!!sub_group_inverse_ballot(sub_group_ballot(x > 0))": ROWS > 0,
    "sub_group_ballot_inclusive_scan(sub_group_ballot(x > 0))": (ROWS > 0).cumsum(1),
    "sub_group_ballot_find_lsb(sub_group_ballot(x > 0))": (ROWS > 0).argmax(1, keepdims=True),
    "intel_sub_group_shuffle_down(x, -x, 2u)": np.hstack([ROWS, -ROWS])[:, 2:10],
    "intel_sub_group_block_read((global const uint *)in + 8)": ROWS[1],
    "work_group_reduce_max(x)": X.max(),
    "work_group_scan_exclusive_add(x)": X.cumsum() - X,
    "work_group_scan_inclusive_xor(x)": np.bitwise_xor.accumulate(X),
    "!!work_group_scan_exclusive_logical_and(x)": np.append(True, np.cumprod(X != 0)[:-1]),
    "work_group_reduce_mul(i % 9 ? 1 : 3)": 81,
    "work_group_broadcast(x, 17)": X[17],
    "!!work_group_any(x == 13)": 13 in X,
}


def test_what_each_function_gives(launch, producer, level):
    stores = [f"out[{row * ITEMS} + i] = {call}" for row, call in enumerate(ANSWERS)]
    ran = launch(kernel(*stores), len(ANSWERS), producer=producer, level=level)
    assert ran.findings == []
    for got, (call, want) in zip(ran.outputs[0], ANSWERS.items(), strict=True):
        want = want if np.size(want) == ITEMS else np.broadcast_to(want, ROWS.shape)
        assert got.tolist() == want.astype(int).ravel().tolist(), call


SUB_GROUP, WORK_GROUP, UNDEFINED = (
    Kind.SUB_GROUP_MISUSE,
    Kind.BARRIER_DIVERGENCE,
    Kind.UNINITIALIZED,
)
SOME = "if (lane != 5) never = 1"
FAULTS = {
    "out[i] = sub_group_broadcast(x, lane / 4)": SUB_GROUP,
    "out[i] = sub_group_broadcast(x, 8)": SUB_GROUP,
    "out[i] = sub_group_rotate(x, lane)": SUB_GROUP,
    "out[i] = sub_group_clustered_reduce_add(x, 3)": SUB_GROUP,
    "out[i] = sub_group_clustered_reduce_add(x, 16)": SUB_GROUP,
    "out[i] = sub_group_inverse_ballot((uint4)(lane))": SUB_GROUP,
    "if (lane & 1) out[i] = sub_group_reduce_add(x)": SUB_GROUP,
    "intel_sub_group_block_write((global uint *)out + (i & 24) + 1, 1)": SUB_GROUP,
    "out[i] = work_group_broadcast(x, i / 8)": WORK_GROUP,
    "out[i] = work_group_broadcast(x, 0, 1)": WORK_GROUP,
    "out[i] = sub_group_shuffle_up(x, 1)": UNDEFINED,
    "if (lane) out[i] = sub_group_shuffle(x, 0)": UNDEFINED,
    "out[i] = sub_group_ballot_find_msb((uint4)(256))": UNDEFINED,
    f"{SOME}; x = sub_group_shuffle_xor(never, 1); if (lane == 4) out[i] = x": UNDEFINED,
    f"{SOME}; x = sub_group_scan_inclusive_add(never); if (lane == 5) out[i] = x": UNDEFINED,
    f"{SOME}; if (sub_group_ballot(never).x & 32) out[i] = 1": UNDEFINED,
    # Their innocent twins.
    "out[i] = sub_group_broadcast(x, i / 8)": None,
    "x = sub_group_shuffle_up(x, 1); if (lane) out[i] = x": None,
    f"{SOME}; x = sub_group_shuffle_xor(never, 1); if (lane != 4) out[i] = x": None,
    f"{SOME}; x = sub_group_scan_exclusive_add(never); if (lane <= 5) out[i] = x": None,
    f"{SOME}; if (sub_group_ballot(never).x & 31) out[i] = 1": None,
    f"{SOME}; if (sub_group_any(never)) out[i] = 1": None,
}


@pytest.mark.parametrize(("statement", "kind"), FAULTS.items())
def test_findings(launch, statement, kind):
    findings = launch(kernel(statement), 2).findings
    assert [finding.kind for finding in findings] == [kind] * bool(kind)


def test_floats_are_added_one_by_one_in_the_order_of_ids(run):
    source = """kernel void k(global float *x, global float *out) {
        out[get_global_id(0)] = work_group_reduce_add(x[get_global_id(0)]);
    }"""
    for values, want in (([2**24] + [1] * 63, 2**24), ([-0.0] * 5, -0.0)):
        ran = run(source, np.float32(values), Out(np.float32, len(values)), items=len(values))
        assert ran.outputs[0].tobytes() == np.full(len(values), want, np.float32).tobytes()


COPY = """kernel void k(global const int *in, global int *out, local int *tile) {
    size_t group = get_group_id(0);
    event_t e = async_work_group_strided_copy(tile, in + group, COUNT, 2, 0);
    wait_group_events(1, &e);
    e = async_work_group_copy(out + 12 * group, tile, 12, 0);
    wait_group_events(1, &e);
}"""


@pytest.mark.parametrize("group", [1, 5, 16])
def test_async_copies_are_shared_out_among_any_number_of_work_items(launch, producer, group):
    ran = launch(
        COPY, 1, Local(48), items=2 * group, group=group, producer=producer, defines={"COUNT": 12}
    )
    assert ran.findings == []
    assert ran.outputs[0][0, :24].tolist() == [*X[0:24:2], *X[1:24:2]]


@pytest.mark.parametrize(
    ("count", "kind"), [("-1", Kind.OUT_OF_BOUNDS), ("12-get_local_id(0)", WORK_GROUP)]
)
def test_an_async_copy_with_a_bad_count(launch, count, kind):
    findings = launch(COPY, 1, Local(48), items=4, defines={"COUNT": count}).findings
    assert [finding.kind for finding in findings] == [kind]


def test_a_group_that_never_waits_for_its_copy(launch):
    source = COPY.replace("wait_group_events(1, &e);\n}", "if (group) wait_group_events(1, &e); }")
    [finding] = launch(source, 1, Local(48), items=8, group=4, defines={"COUNT": 12}).findings
    assert (finding.kind, finding.occurrences) == (Kind.DATA_RACE, 1)
    assert finding.steps[0].work_item.group_id == (0, 0, 0)
