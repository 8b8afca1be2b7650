"""Reruns a launch under other legal schedules, to see whether its result depends on them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spirvm.diagnostics import Finding
from spirvm.host.compare import changed
from spirvm.host.launch import LaunchSpec, Performed, perform

SEEDS = 4  # besides the launch's own
_SIZES_TRIED = (1, 4, 8, 16, 32, 64)


class Difference(NamedTuple):
    argument: int | None  # None for printf's output
    elements: int = 0
    first: int = 0  # flat index
    value: object = None  # there, in the rerun


class Rerun(NamedTuple):
    varied: str  # "seed" or "sub-group size"
    seed: int
    sub_group_size: int
    differences: list[Difference]
    findings: list[Finding]  # those that no earlier run had
    incomplete: tuple[str, ...]


def _differences(first: Performed, again: Performed) -> Iterator[Difference]:
    for index, (before, after) in enumerate(zip(first.arguments, again.arguments, strict=True)):
        if isinstance(before, np.ndarray) and (mask := changed(before, after)).any():
            at = int(mask.argmax())
            yield Difference(index, int(mask.sum()), at, after.reshape(-1)[at : at + 1].copy()[0])
    # Work-items print in no particular order.
    if sorted(first.outcome.printed.split()) != sorted(again.outcome.printed.split()):
        yield Difference(None)


def shake(launch: LaunchSpec, first: Performed) -> Iterator[Rerun]:
    """Varies one thing at a time, so that a difference from `first` has one cause."""
    own = launch.options
    variants = [("seed", own._replace(seed=(own.seed + n + 1) % (1 << 64))) for n in range(SEEDS)]
    if not first.kernel.sub_group_size and not first.kernel.sub_groups:
        sizes = [size for size in _SIZES_TRIED if size != own.sub_group_size]
        variants += [("sub-group size", own._replace(sub_group_size=size)) for size in sizes]
    known = {finding.cause for finding in first.outcome.findings}
    for varied, options in variants:
        again = perform(launch._replace(options=options, local_size=first.ndrange.local_size))
        new = [finding for finding in again.outcome.findings if finding.cause not in known]
        known.update(finding.cause for finding in new)
        differences = list(_differences(first, again))
        chosen = options.seed, options.sub_group_size
        yield Rerun(varied, *chosen, differences, new, again.outcome.incomplete)
