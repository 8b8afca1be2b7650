"""Two modules, or a module and a device, on one launch: the verdict and its evidence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spirvm.diagnostics import Finding, LimitReached, UndefinedBehavior, Unsupported
from spirvm.diagnostics.render import as_data, render
from spirvm.diagnostics.text import printable
from spirvm.engine.outcomes import keep, kept
from spirvm.engine.request import SUB_GROUP_SIZES
from spirvm.host.compare import Tolerance, element_data
from spirvm.host.launch import LaunchSpec
from spirvm.host.saved import Saved
from spirvm.host.signatures import dtype_name
from spirvm.lanes.grid import Grid
from spirvm.verify.diff import device as devices
from spirvm.verify.diff.explain import Slice, describe, trace_element, trace_fault
from spirvm.verify.diff.judge import Judgement, Outputs, judge, outputs_of
from spirvm.verify.diff.punning import type_punning
from spirvm.verify.diff.tolerance import Tolerances
from spirvm.verify.diff.verdicts import Data, Verdict
from spirvm.verify.subject import Seen, Subject

_MOST_FINDINGS = 5


class Stopped(LimitReached):
    """A module reached a limit, on the launch that `saved` holds."""

    saved: Saved


class Comparison(NamedTuple):
    """With one subject, B is that module on `device`, if there is one."""

    subjects: Sequence[Subject]
    launch: LaunchSpec
    device: str | None = None
    tolerances: Tolerances = Tolerances()
    hasty: bool = False  # see `judge`

    def run(self, budget: float = float("inf"), clean: bool = False) -> "Compared":
        """If the modules must be `clean`, the first finding raises UndefinedBehavior."""
        seen, options = [], {"fail_fast": True} if clean else {}
        for side, subject in enumerate(self.subjects):
            try:
                seen.append(subject.watch(self.launch, budget, **options))
            except LimitReached as error:
                stopped = Stopped(f"{printable(subject.label)}: {error}")
                stopped.saved = self.saved(side)
                keep(stopped, kept(error))
                raise stopped from None
            if clean and seen[-1].findings:
                raise UndefinedBehavior(seen[-1].findings)
        # Another module or device might choose another work-group size.
        group = seen[0].performed.ndrange.local_size
        comparison = self._replace(launch=self.launch._replace(local_size=group))
        if any(each.performed.ndrange.local_size != group for each in seen):
            return comparison.run(budget, clean)
        faulty = [bool(each.findings) for each in seen]
        if any(faulty):
            verdict = Verdict.UNDEFINED_IN_BOTH if all(faulty) else Verdict.UNDEFINED_IN_ONE
            return Compared(comparison, verdict if self.device is None else Verdict.UNDEFINED, seen)
        if self.device is not None:
            return comparison._against_device(seen[0], self.device)
        return comparison._judged(seen, [outputs_of(seen[0]), outputs_of(seen[-1])])

    def saved(self, side: int) -> Saved:
        """With the module of one side as the one that `run` replays."""
        return Saved(
            self.launch._replace(module=self.subjects[side].code),
            reference=self.subjects[1 - side].code if len(self.subjects) == 2 else None,
            reference_first=side == 1,
            device=self.device,
            relaxed=self.tolerances.relaxed,
        )

    def _judged(self, seen: list[Seen], results: list[Outputs], device: str = "") -> "Compared":
        steps = max(each.steps for each in seen)
        judgement = judge(self.subjects, self.launch, results, self.tolerances, steps, self.hasty)
        verdict = Verdict.DIFFER if judgement.differs else Verdict.AGREE
        return Compared(self, verdict, seen, judgement, device)

    def _against_device(self, seen: Seen, device: str) -> "Compared":
        subject, options = self.subjects[0], self.launch.options
        try:
            answer = devices.run_on_device(subject, self.launch, device)
        except devices.DeviceFailed as error:
            return Compared(self, Verdict.DIFFER, [seen], failure=str(error))
        comparison = self._replace(tolerances=self.tolerances._replace(flushes=answer.flushes))
        size = answer.sub_group_size
        if _uses_sub_groups(subject, self.launch.kernel) and size != options.sub_group_size:
            if size not in SUB_GROUP_SIZES:
                raise Unsupported(f"the device's sub-groups have a size that spirvm lacks: {size}")
            launch = self.launch._replace(options=options._replace(sub_group_size=size))
            comparison = comparison._replace(launch=launch)
            if (seen := subject.watch(launch)).findings:
                return Compared(comparison, Verdict.UNDEFINED, [seen])
        return comparison._judged([seen], [outputs_of(seen), answer.result], answer.name)


def _uses_sub_groups(subject: Subject, kernel: str) -> bool:
    nodes = subject.analysed(kernel).body.nodes()
    names = (str(node.operands[0]) if node.op == "BuiltIn" else node.op for node in nodes)
    return any("Subgroup" in name or name.startswith("OpGroup") for name in names)


class Compared(NamedTuple):
    comparison: Comparison
    verdict: Verdict
    seen: list[Seen]
    judgement: Judgement = Judgement()
    device_name: str = ""
    failure: str = ""  # of the device

    @property
    def grid(self) -> Grid:
        return Grid(*self.seen[0].performed.ndrange, 1)

    @property
    def steps(self) -> int:
        """Of the longer launch."""
        return max(each.steps for each in self.seen)

    @property
    def faulty(self) -> int:
        """The side to look at first."""
        return next((at for at, each in enumerate(self.seen) if each.findings), len(self.seen) - 1)

    def incomplete(self) -> Iterator[str]:
        for outcome in (each.performed.outcome for each in self.seen):
            yield from outcome.incomplete
            if outcome.printf_overflowed:
                yield "what printf wrote past the end of its buffer is not compared"
        yield from self.judgement.incomplete

    def fault_slice(self) -> Slice | None:
        subjects, side = self.comparison.subjects, self.faulty
        clean = subjects[1 - side] if self.verdict is Verdict.UNDEFINED_IN_ONE else None
        finding = self.seen[side].findings[0]
        return trace_fault(clean, subjects[side], self.comparison.launch, self.grid, finding)

    def saved(self) -> Saved:
        """`run` replays the module that is at fault, or else B, and expects what A gave."""
        saved, first = self.comparison.saved(self.faulty), self.judgement.first
        if not first or not saved.reference:
            return saved
        expected = (first.argument, self.seen[0].performed.arguments[first.argument])
        return saved._replace(expected=(expected,), tolerance=Tolerance(0))

    def _difference(self) -> Data | None:
        if not (first := self.judgement.first):
            return None
        launch, array = self.comparison.launch, self.comparison.launch.arguments[first.argument]
        dtype, name = (
            first.values.dtype,
            self.seen[0].performed.kernel.parameters[first.argument].name,
        )
        slices = trace_element(list(self.comparison.subjects), launch, self.grid, first)
        whole = array.dtype.itemsize == dtype.itemsize and first.offset % dtype.itemsize == 0
        return {
            "argument": first.argument,
            "name": name,
            "offset": first.offset,
            "index": first.offset // dtype.itemsize if whole else None,
            "type": dtype_name(dtype),
            "values": [*map(element_data, first.values)],
            "freedom": first.reach,
            "differing": self.judgement.differing,
            "work_items": [
                None if n < 0 else self.grid.work_item(n)._asdict() for n in first.items
            ],
            "trails": [describe(sliced, dtype.kind != "u") for sliced in slices],
        }

    def _type_punning(self, unoptimised: list[int]) -> Data | None:
        """Where the module that an optimiser, or a driver, made would otherwise be blamed."""
        blamed = self.verdict is Verdict.UNDEFINED_IN_ONE and self.faulty not in unoptimised
        if len(unoptimised) != 1 or not (blamed or self.verdict is Verdict.DIFFER):
            return None
        return type_punning(self.comparison.subjects[unoptimised[0]], self.comparison.launch)

    def evidence(self) -> Data:
        lines = self.judgement.lines
        unoptimised = [
            at for at, each in enumerate(self.comparison.subjects) if each.is_unoptimised
        ]
        sliced = self.fault_slice() if self.verdict is Verdict.UNDEFINED_IN_ONE else None
        difference = self._difference()
        steps = [s for each in (difference["trails"] if difference else ()) for s in each["steps"]]
        unblamed = (
            difference and self.comparison.device is None and not any(s["guilty"] for s in steps)
        )
        return {
            "difference": difference,
            "incomplete": ["the search for the suspect instruction gave up"] if unblamed else [],
            "printed": lines
            and [None if line is None else line.decode(errors="replace") for line in lines],
            "findings": [
                [*map(_finding_data, each.findings[:_MOST_FINDINGS])] for each in self.seen
            ],
            "fault_trail": sliced and describe(sliced),
            "optimised_away": self.verdict is Verdict.UNDEFINED_IN_ONE
            and unoptimised == [self.faulty],
            "type_punning": self._type_punning(unoptimised),
            "reason": self.failure or None,
        }


def _finding_data(finding: Finding) -> Data:
    return as_data(finding) | {"text": render(finding)}
