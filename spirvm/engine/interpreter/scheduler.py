"""Runs one batch: the earliest position first, so that lanes which parted meet again.

Cohorts that may merge form a wave. A spinning cohort yields by starting a wave of its own, and a
seed deals sub-groups into several. Waves take turns, and meet only at barriers and collectives.
"""

from collections import Counter, deque
from collections.abc import Callable
from itertools import repeat

import numpy as np

from spirvm.diagnostics import Step
from spirvm.diagnostics.events import Cause, Scope
from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.branching import BRANCH, LAPS, takers
from spirvm.engine.interpreter.cohort import Cohort
from spirvm.engine.interpreter.merging import gather, meet, unite
from spirvm.engine.interpreter.short_cuts.speculation import Speculation
from spirvm.engine.interpreter.spinning import Spin
from spirvm.lanes.linear import Array

Wave = dict[int, list[Cohort]]
_QUANTUM = 1 << 18  # about so many lanes run a block between two looks at the clock
_PATIENCE = 4096  # quanta for which a cohort may keep others waiting
_SEEDED_WAVES = 4
_SOLO_LAPS = 48  # of a loop by a few lanes, before they run it one by one
_FRUITFUL_LAPS = 8  # of each lane in such a turn, for the next to follow at once
_SOLO_PATIENCE = 512  # such turns, for which they may keep others waiting


class Scheduler:
    def __init__(self, blocks: Blocks, tick: Callable[[], None]) -> None:
        self.blocks, self.plan, self.tick = blocks, blocks.plan, tick
        self.ready: Wave = {}
        self.waves: deque[Wave] = deque()
        self.held: Wave = {}
        self.spins = {header: Spin(self.plan, header) for header in self.plan.polling_headers}
        self.speculation = Speculation(blocks)
        self.laps: Counter[int] = Counter()
        self.fruitless, self.changes = 0, 0  # yields since an atomic last changed memory

    def run(self, cohort: Cohort) -> None:
        self.resume(cohort, 0)
        while self.ready or self.waves or self.held:
            if self.ready:
                position = min(self.ready)
                self.advance(meet(self.ready.pop(position), self.plan, position), position)
            elif self.waves:
                self.ready = self.waves.popleft()
            else:
                self.release_diverged()

    def arrive(self, cohort: Cohort, position: int, wave: Wave | None = None) -> None:
        waiting = (self.ready if wave is None else wave).setdefault(position, [])
        gather(waiting, cohort, self.plan, position)

    def part(self, cohort: Cohort, position: int, chosen: Array) -> Cohort | None:
        """Some lanes of a cohort that stands at the start of a block."""
        positions = chosen.nonzero()[0]
        if len(positions) in (0, cohort.lanes.count):
            return cohort if len(positions) else None
        return cohort.part(positions, self.plan.state(position))

    def resume(self, cohort: Cohort, position: int) -> None:
        """Let lanes go on together, or with a seed, a few sub-groups at a time."""
        lanes = cohort.lanes
        if lanes.batch.rank is None:
            self.arrive(cohort, position)
            return
        numbers, sizes = lanes.groups(Scope.SUBGROUP)
        turns = (lanes.launch.random().permutation(len(sizes)) % _SEEDED_WAVES).take(numbers)
        for turn in range(_SEEDED_WAVES):
            if part := self.part(cohort, position, turns == turn):
                self.waves.append({position: [part]})

    def advance(self, cohort: Cohort, position: int) -> None:
        """Run a cohort until it splits, ends, must wait, or catches up with another."""
        blocks, runners, count = self.blocks, self.blocks.runners, self.blocks.count
        limit = min(self.ready, default=count)
        while cohort.active is not None and position < limit:
            self.tick()
            following = self.speculation.run(cohort, position)
            if following is None:
                cohort = cohort.packed(self.plan, position)
            else:
                position = following
        lanes, slots = cohort.lanes, cohort.slots
        quantum, quanta = _QUANTUM // (lanes.count + 512) + 1, 0
        while position < limit:
            self.tick()
            try:
                for _ in repeat(None, quantum):
                    position = runners[position](lanes, slots)
                    if position >= limit:
                        break
                else:
                    quanta += 1
                    if quanta == _PATIENCE and (self.ready or self.waves):
                        self.give_way(cohort, position, whole=self.plan.convergent)
                        return
            except KeyError:
                if not cohort.fetch(blocks.reads[position]):
                    raise
            if position >= 2 * count:
                position = self.admit(cohort, position - 2 * count)
        self.settle(cohort, position)

    def settle(self, cohort: Cohort, position: int) -> None:
        """Act on what a cohort's last block returned."""
        count = self.blocks.count
        if position < count:
            self.arrive(cohort, position)
        elif position < 2 * count:
            self.finish(cohort, position - count)

    def admit(self, cohort: Cohort, position: int) -> int:
        """Decide on a block that must ask first. Gives what it did, or a position past all."""
        if position in self.plan.holds:
            self.hold(cohort, position)
            return 3 * self.blocks.count
        if position not in self.plan.polling_headers:
            return self.run_loop(cohort, position)
        spin = self.spins[position]
        if spin.is_contended(cohort):
            from spirvm.engine.interpreter.short_cuts.contention import Turnstile

            turnstile = Turnstile(self.blocks, position, self.settle)
            if turnstile.applies:
                spin.note_served(turnstile.serve(cohort, self.tick))
                return 3 * self.blocks.count
            spin.note_served(0)
        if spin.should_yield(cohort) and (self.ready or self.waves):
            changes = cohort.lanes.launch.changes
            self.fruitless = self.fruitless + 1 if changes == self.changes else 0
            self.changes = changes
            stuck = spin.is_stuck(self.fruitless // (len(self.waves) + 1))
            self.give_way(cohort, position, whole=self.plan.convergent and not stuck)
            return 3 * self.blocks.count
        return self.blocks.run(cohort, position)

    def run_loop(self, cohort: Cohort, header: int) -> int:
        """A few lanes are at a loop's header. If the loop proves long, they run it one by one."""
        lanes, others = cohort.lanes, self.ready or self.waves
        laps = self.laps[header] = self.laps[header] + 1
        if lanes.count == 1 and not others and laps >= _SOLO_LAPS:
            run, reads = self.blocks.solo(header)
            cohort.fetch(reads)
            position = run(lanes, cohort.slots)
            del cohort.slots[LAPS]
            return position
        if laps % _SOLO_LAPS:
            return self.blocks.run(cohort, header)
        if others and laps % (_SOLO_LAPS * _SOLO_PATIENCE) == 0:
            self.give_way(cohort, header, whole=self.plan.convergent)
            return 3 * self.blocks.count
        run, reads = self.blocks.solo(header)
        made = 0
        for lane in range(lanes.count) if lanes.order is None else lanes.order.tolist():
            part = cohort.part(np.array([lane]), self.plan.state(header))
            part.fetch(reads)
            self.tick()
            position = run(part.lanes, part.slots)
            made += part.slots.pop(LAPS)
            self.arrive(part, position)
        if made >= _FRUITFUL_LAPS * lanes.count:
            self.laps[header] += _SOLO_LAPS - 1
        return 3 * self.blocks.count

    def give_way(self, cohort: Cohort, position: int, whole: bool) -> None:
        """Let the others run. If `whole`, the rest of the cohort's sub-groups wait with it."""
        wave: Wave = {position: [cohort]}
        if whole:
            numbers, sizes = cohort.lanes.groups(Scope.SUBGROUP)
            waits = np.zeros(len(sizes), bool)
            waits[numbers] = True
            ready, self.ready = self.ready, {}
            for at, cohorts in ready.items():
                other = unite(cohorts, self.plan, at)
                mates = waits.take(other.lanes.groups(Scope.SUBGROUP)[0])
                for chosen, into in ((mates, wave), (~mates, self.ready)):
                    if part := self.part(other, at, chosen):
                        self.arrive(part, at, into)
        self.waves.append(wave)

    def finish(self, cohort: Cohort, position: int) -> None:
        """The lanes have run a block, and end there or go different ways."""
        block = self.plan.blocks[position]
        if block.exit.op == "OpUnreachable":
            cohort.lanes.fault(Cause.UNREACHABLE, block.exit)
        if not block.edges:
            return
        ways, arguments = cohort.slots.pop(BRANCH)
        for index, chosen, count in takers(ways, len(block.edges), cohort.active, cohort.count):
            target = self.plan.position[block.edges[index].target]
            if count and target not in self.blocks.endings:
                part = cohort.follow(self.plan, position, target, arguments[index])
                part.keep(chosen, count)
                self.arrive(part, target)

    def hold(self, cohort: Cohort, position: int) -> None:
        """Let the groups that are all here pass a barrier or a collective. The rest wait."""
        cohort = unite([*self.held.pop(position, ()), cohort], self.plan, position)
        complete = cohort.lanes.complete(self.plan.holds[position])
        passing: Cohort | None = cohort
        if not isinstance(complete, bool):
            passing = self.part(cohort, position, complete)
            if waiting := self.part(cohort, position, ~complete):
                self.held[position] = [waiting]
        if passing:
            self.resume(passing, self.blocks.run(passing, position))

    def release_diverged(self) -> None:
        """Nothing can run, so some group will never be complete. Report it, and go on."""
        holds = self.plan.holds
        position = min(self.held, key=lambda at: (holds[at] != Scope.SUBGROUP, at))
        (cohort,) = self.held.pop(position)
        lanes, scope = cohort.lanes, holds[position]
        numbers, sizes = lanes.groups(scope)
        mates = (lanes.everyone or lanes).groups(scope)[0] == numbers[0]
        mates[lanes.index] = False
        absent = int(mates.argmax())
        item = (lanes.everyone or lanes).work_item(absent)
        other = Step("absent", None, item, "has left the kernel")
        for at, (waiting,) in self.held.items():
            if absent in waiting.lanes.index:
                other = Step("absent", self.plan.blocks[at].nodes[0].site, item)
        size = int(sizes[numbers[0]])
        cause = Cause.SUB_GROUP_DIVERGED if scope == Scope.SUBGROUP else Cause.WORK_GROUP_DIVERGED
        node = self.plan.blocks[position].nodes[0]
        facts = {"arrived": size - int(mates.sum()), "size": size, "op": node.op}
        lanes.fault(cause, node, True, "waits", None, (other,), **facts)
        self.resume(cohort, self.blocks.run(cohort, position))
