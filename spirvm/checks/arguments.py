"""The checks that a launch's arguments call for. Most launches need none, and get no observer."""

from collections.abc import Iterator
from itertools import combinations

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.ir.analysis.restrict import Restriction, is_restricted
from spirvm.lanes.events import Observer
from spirvm.lanes.grid import Batch
from spirvm.lanes.launch import Launch
from spirvm.memory.allocation import Allocation


def _arguments(launch: Launch) -> dict[int, Allocation]:
    """A hull has the index of its first argument, whose own allocation comes after it."""
    allocations = launch.memory.allocations
    return {a.argument: a for a in allocations if a.argument is not None and not a.owned}


def _overlap(a: Allocation | None, b: Allocation | None) -> bool:
    if not a or not b or a.storage is not b.storage:
        return False
    return a.start < b.start + b.size and b.start < a.start + a.size


def overlapping_restricted(launch: Launch) -> dict[Allocation, list[Allocation]]:
    """Each `restrict` argument that the launch could break, with the others that it overlaps."""
    arguments, program, found = _arguments(launch), launch.program, {}
    if program and len({each.storage for each in arguments.values()}) < len(arguments):
        for parameter, node in zip(
            program.kernel.parameters, program.body.parameters, strict=False
        ):
            own = arguments.get(parameter.index_)
            if own and (is_restricted(node) or "restrict" in parameter.qualifiers):
                others = (each for each in arguments.values() if each is not own)
                if rivals := [o for o in others if _overlap(own, o) and (own.written or o.written)]:
                    found[own] = rivals
    return found


def breakable_restrictions(launch: Launch) -> list[Restriction]:
    """Those of the program's calls that the launch could break."""
    if not launch.program or not launch.program.restrictions:
        return []
    given = _arguments(launch).get
    return [
        each
        for each in launch.program.restrictions
        if each.arguments is None or any(_overlap(given(a), given(b)) for a, b in each.arguments)
    ]


def keeps_restrict(launch: Launch) -> bool:
    """Whether the program and the arguments alone show it."""
    return not (overlapping_restricted(launch) or breakable_restrictions(launch))


def only_arguments_can_break_restrict(launch: Launch) -> bool:
    return all(each.arguments is not None for each in breakable_restrictions(launch))


def restrict_observer(launch: Launch) -> Observer:
    rivals, restrictions = overlapping_restricted(launch), breakable_restrictions(launch)
    if rivals or restrictions:
        from spirvm.checks.restrict import Arguments, Calls

        if rivals:
            launch.observe(Arguments(launch, rivals))
        if restrictions:
            return Calls(launch, restrictions)
    return Observer(launch)


def _access(image: Allocation) -> str:
    if image.image and image.image.read_write:
        return "read_write"
    return "read_only" if image.read_only else "write_only"


class _ImagesTwice(Observer):
    """Finds one image in two arguments that differ in their access qualifier."""

    def __init__(self, launch: Launch, pairs: list[tuple[Allocation, Allocation]]) -> None:
        super().__init__(launch)
        self.pairs = pairs

    def on_batch(self, batch: Batch) -> Iterator[Finding]:
        while self.pairs:
            a, b = pair = self.pairs.pop()
            yield Finding(
                Kind.IMAGE_MISUSE,
                self.launch.kernel,
                f"has one image as both a {_access(a)} and a {_access(b)} argument",
                tuple(Step("passed", detail=f"as {_access(x)} {x.label}") for x in pair),
                b.place(0, b.size),
                help="use two images, or one read_write argument",
            )


def images_twice(launch: Launch) -> list[tuple[Allocation, Allocation]]:
    """A child kernel inherits its parent's arguments, and has none of its own."""
    is_child = launch.program and not launch.program.kernel.parameters
    images = [] if is_child else [each for each in _arguments(launch).values() if each.image]
    return [
        (a, b)
        for a, b in combinations(images, 2)
        if (a.storage, a.start, a.size) == (b.storage, b.start, b.size) and _access(a) != _access(b)
    ]


def _buffers_of_images(launch: Launch) -> dict[Allocation, list[Allocation]]:
    arguments = _arguments(launch).values()
    return {
        image: buffers
        for image in arguments
        if image.image and (buffers := [a for a in arguments if not a.image and _overlap(image, a)])
    }


def image_observer(launch: Launch) -> Observer:
    if buffers := _buffers_of_images(launch):
        from spirvm.checks.restrict import Arguments

        launch.observe(Arguments(launch, buffers))
    pairs = images_twice(launch)
    return _ImagesTwice(launch, pairs) if pairs else Observer(launch)


def fence_observer(launch: Launch) -> Observer:
    """An observer that listens only if the kernel has a read-write image."""
    images = [each for each in launch.memory.allocations if each.image and each.image.read_write]
    if not images:
        return Observer(launch)
    from spirvm.checks.image_fences import ImageFences

    return ImageFences(launch, images)


def leaves_write_only_unread(launch: Launch) -> bool:
    """Whether the program shows it. Shared memory may also be reached by a pointer in memory."""
    program = launch.program
    return all(
        program is not None
        and each.storage.address is None
        and each.argument in program.stored_only_arguments
        for each in launch.memory.allocations
        if each.write_only
    )


def write_only_observer(launch: Launch) -> Observer:
    if leaves_write_only_unread(launch):
        return Observer(launch)
    from spirvm.checks.write_only import WriteOnly

    return WriteOnly(launch)
