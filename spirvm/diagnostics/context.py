"""What surrounds a finding. None of it tells one finding from another."""

import os
from typing import NamedTuple


class SourceValue(NamedTuple):
    name: str
    text: str
    is_parameter: bool
    is_on_line: bool


FrameValues = tuple[SourceValue, ...]


class Element(NamedTuple):
    """Some bytes of an array, in its own units."""

    index_: int
    count_: int
    type: str


class HostSite(NamedTuple):
    """Where the host made a call. Without a line, `file` is a binary, and `offset` is in it."""

    file: str
    line: int | None = None
    function: str = ""
    offset: int | None = None

    def __str__(self) -> str:
        name = os.path.basename(self.file)
        place = f"{name}+{self.offset:#x}" if self.offset else f"{name}:{self.line or '?'}"
        return f"{place} in '{self.function}'" if self.function else place


class LaunchFacts(NamedTuple):
    kernel: str
    number: int  # from 1, among the launches of kernels of that name
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    global_offset: tuple[int, ...]
    scalars: tuple[tuple[str, str], ...]  # names, or else indexes, and values


class FindingContext(NamedTuple):
    values: tuple[tuple[FrameValues, ...], ...] = ()  # by step, then for its site and each caller
    element: Element | None = None
    created: HostSite | None = None  # the finding's memory
    launch: LaunchFacts | None = None
    enqueued: HostSite | None = None
    test: str = ""  # as pytest names it
    source: str = ""  # the file that holds a program which the host gave as text
    replay: str = ""  # the file that its launch was captured in
    no_replay: str = ""  # or why it was not
