"""Batches hold each work-item of an NDRange once, with the ids that OpenCL gives it."""

from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spirvm.diagnostics.events import Scope
from spirvm.lanes.grid import Batch, Grid
from tests.lanes.support import PROPERTY, all_lanes, lists, spelled, subsets


def x_first(sizes):
    return [ids[::-1] for ids in product(*map(range, reversed(sizes)))]


def work_items(whole, local, offset):
    """Each one's global id, local id, group id and local linear id, group by group."""
    for group in x_first([-(-w // size) for w, size in zip(whole, local, strict=True)]):
        corner = [group[d] * local[d] for d in range(3)]
        for linear, ids in enumerate(
            x_first([min(local[d], whole[d] - corner[d]) for d in range(3)])
        ):
            yield tuple(corner[d] + ids[d] + offset[d] for d in range(3)), ids, group, linear


@PROPERTY
@given(
    lists(st.integers(1, 5), 3),
    lists(st.integers(1, 3), 3),
    lists(st.integers(0, 9), 3),
    st.sampled_from([1, 2, 8]),
    st.integers(1, 7),
)
def test_ids_of_uniform_and_ragged_ranges(whole, local, offset, width, groups_a_batch):
    grid, batch, found = Grid(whole, local, offset, width), None, []
    for first in range(0, grid.group_count, groups_a_batch):
        batch = Batch(grid, first, min(groups_a_batch, grid.group_count - first), batch)
        shape = batch.shape
        bases = *shape.local_id, shape.sub_group_id, shape.sub_group_local_id
        columns = [spelled(getattr(base, "values", base), batch.count) for base in bases]
        for item, *ids in zip(batch.items.tolist(), *columns, strict=True):
            found.append((*grid.work_item(item), *ids))
    assert found == [
        (place, ids, group, *ids, *divmod(linear, width))
        for place, ids, group, linear in work_items(whole, local, offset)
    ]


@PROPERTY
@given(subsets(11) | subsets(11).map(lambda out: sorted({*range(11)} - {*out[:2]})))
def test_a_group_is_complete_when_all_its_lanes_are_here(positions):
    lanes = all_lanes(11, group_size=6, sub_group_size=4).subset(np.array(positions))
    for scope, groups in (
        (Scope.WORKGROUP, [range(6), range(6, 11)]),
        (Scope.SUBGROUP, [range(4), range(4, 6), range(6, 10), range(10, 11)]),
    ):
        wanted = [{*group} <= {*positions} for at in positions for group in groups if at in group]
        assert spelled(lanes.complete(scope), lanes.count) == wanted
