"""The interpreter's short cuts, each with its switch, and every number that it is tuned by.

Under any values here the schedule is a legal one. So a kernel whose result does not depend on the
order of its work-items gives the same bytes and the same kinds of finding.
"""

from typing import NamedTuple


class ShortCuts(NamedTuple):
    lazy_splits: bool = True  # a branch only masks its lanes, and drops those that just return
    speculation: bool = True  # masked lanes run the blocks that have no effect; needs lazy_splits
    generated_blocks: bool = True  # a hot block becomes one Python function
    single_lane_loops: bool = True  # a few lanes run a long loop in turn, on plain numbers
    contention: bool = True  # many lanes at a lock go through it one at a time
    quick_instructions: bool = True  # stepped blocks use `Code.call`, and not `Code.plain`

    def under_probe(self) -> "ShortCuts":
        """Those with which a probe still sees each lane run each instruction once."""
        return NO_SHORT_CUTS._replace(
            lazy_splits=self.lazy_splits, quick_instructions=self.quick_instructions
        )


NO_SHORT_CUTS = ShortCuts(*[False for _ in ShortCuts._fields])
Cost = tuple[int, int]  # for one lane and for an array of a few, in plain Python operations


class Tuning(NamedTuple):
    short_cuts: ShortCuts = ShortCuts()

    # The scheduler.
    batch_lanes: int = 1 << 16
    batch_bytes: int = 64 << 20  # of local memory, private memory and values
    quantum: int = 1 << 18  # about so many lanes run a block between two looks at the clock
    block_overhead: int = 512  # what running a block costs at the least, in lanes
    patience: int = 4096  # quanta for which a cohort may keep others waiting
    seeded_queues: int = 4  # the run queues that a seed deals sub-groups into
    few_cases: int = 16  # of a switch, up to which comparing with each is quicker than searching

    # Lanes in a loop that polls memory yield after so many iterations in which none leaves...
    busy_iterations: int = 4096
    quiet_iterations: int = 256  # ...or these, if no atomic changes memory either
    # Rounds of all run queues with no change to memory, before lanes that wait go on without their
    # sub-group. A wrong guess parts lanes that a ballot should see together, so the first is slow.
    first_idle_rounds: int = 256
    idle_rounds: int = 64

    # Generated blocks.
    cold_runs: int = 24  # compiling a block costs about as much as it saves in so many runs
    most_generated: int = 2000  # nodes of a block or a loop; past it, compiling costs too much

    # Speculation. Costs are in passes over one lane, as in `Code.cost`.
    packing_cost: int = 200_000  # whatever the number of lanes
    packing_cost_a_lane: int = 12
    packing_cost_a_value: int = 6  # for each lane
    few_lanes: int = 4  # which are cheaper packed, as plain numbers
    most_abandoned: int = 4  # times in a batch, before a block is no longer tried

    # Single-lane loops.
    most_single_lanes: int = 32
    long_loop: int = 48  # iterations by a few lanes, before they run it one by one
    fruitful_turn: int = 8  # iterations of each lane in such a turn, for the next to follow at once
    most_turns: int = 512  # for which they may keep others waiting
    turn_instructions: int = 20_000  # about so many run between two looks at the clock
    iteration_cost: int = 8  # for one lane
    inline_cost: Cost = (1, 16)
    call_cost: Cost = (50, 50)
    branch_cost: Cost = (1, 400)
    access_cost: Cost = (8, 100)
    shared_store_cost: Cost = (60, 150)  # observers hear of it for each lane on its own

    # Contention.
    contending_lanes: int = 128  # at the least
    slow_exit_share: int = 1024  # leaving is slow if two lanes do, and one more in so many
    slow_exits: int = 16  # such iterations, in which atomics change memory, before lanes go singly
    attempts: int = 2  # iterations in which a lane that has the loop to itself should leave it
    critical_blocks: int = 256  # that a lane may run alone, in the loop or in a critical section
