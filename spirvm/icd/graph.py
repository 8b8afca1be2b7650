"""`spirvm exec --graph`: DOT statements for each command and for what orders it.

A solid edge is from a wait list or a sync point, a dashed one is a queue's own order, and a dotted
one passes through a wait on the host.
"""

import os
import threading
from collections.abc import Sequence
from itertools import count
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

from spirvm.cl.registry import entries
from spirvm.diagnostics.text import printable
from spirvm.icd.appending import Appender
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command import Command
from spirvm.runtime.commands.command_buffer import Replay
from spirvm.runtime.commands.launch import KernelCommand
from spirvm.runtime.commands.tasks import Backlog
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.event import Event
from spirvm.runtime.objects.queue import GATHERS


def _label(lines: Sequence[str]) -> str:
    """Graphviz gives a meaning to quotes, to backslashes and to entities."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'


def _summary(command: Command) -> list[str]:
    if isinstance(command, KernelCommand):
        size, local, _ = ("x".join(map(str, sizes)) for sizes in command.ndrange)
        return [command.title, f"global {size}, local {local}"]
    use = next(iter(command.uses()), None)
    if use is None:
        return [command.title]
    return [command.title, f"{prod(use.rows[0]) if use.rows else use.size} bytes"]


class _Lane:
    """A queue's nodes."""

    def __init__(self) -> None:
        self.fence: str | None = None  # which later commands follow
        self.tips: dict[str, None] = {}  # which no command of this queue follows yet
        self.host: str | None = None  # the last wait on the host that its fence follows


class Graph:
    def __init__(self, path: str) -> None:
        self.file = Appender(path)
        self.numbers = count(1)
        self.nodes: WeakKeyDictionary[Event, str] = WeakKeyDictionary()
        self.lanes: WeakKeyDictionary[Backlog, _Lane] = WeakKeyDictionary()
        self.host: str | None = None
        self.lock = threading.RLock()

    def _node(self, lines: Sequence[str], shape: str = "") -> str:
        node = f"p{os.getpid()}_{next(self.numbers)}"
        self.file.write(f"  {node} [label={_label(lines)}{shape and ', shape=' + shape}];")
        return node

    def _edges(self, sources: Sequence[str | None], target: str, style: str = "solid") -> None:
        for source in filter(None, dict.fromkeys(sources)):
            self.file.write(f"  {source} -> {target} [style={style}];")

    def _of(self, event: Event) -> str:
        if event not in self.nodes:
            self.nodes[event] = self._node(["signal" if event.queue else "user event"], "diamond")
        return self.nodes[event]

    def on_command(self, event: Event, command: Command, wait: Sequence[Event]) -> None:
        assert event.queue
        with self.lock:
            waited = [self._of(other) for other in wait]
            if event in self.nodes:  # a semaphore's signal, which a wait has been expecting
                self._edges(waited, self.nodes[event])
                return
            queue, lane = event.queue, self.lanes.setdefault(event.queue, _Lane())
            node = self.nodes[event] = self._node([*_summary(command), f"queue {queue.number}"])
            follows = [*lane.tips] if command.type in GATHERS and not wait else []
            follows += filter(None, [lane.fence])
            self._edges(waited, node)
            self._edges([each for each in follows if each not in waited], node, "dashed")
            if self.host != lane.host:
                self._edges([self.host], node, "dotted")
            if isinstance(command, Replay):
                node = self.nodes[event] = self._steps(command, node)
            for each in (*follows, *waited):
                lane.tips.pop(each, None)
            lane.tips[node] = None
            if queue.in_order or command.type == c.CL_COMMAND_BARRIER:
                lane.fence, lane.host = node, self.host

    def _steps(self, replay: Replay, start: str) -> str:
        """Returns the node at which a command buffer ends."""
        nodes: list[str] = []
        for command, after in replay.steps:
            nodes.append(self._node(_summary(command)))
            self._edges([nodes[at] for at in after] or [start], nodes[-1])
        followed = {at for _, after in replay.steps for at in after}
        end = self._node([f"end of {replay.title}"])
        self._edges([node for at, node in enumerate(nodes) if at not in followed] or [start], end)
        return end

    def on_call(self, name: str, values: list[Any], result: Any) -> None:
        if isinstance(result, CLError) or name not in entries():
            return
        with self.lock:
            if name == "clSetUserEventStatus":
                self._edges([self.host], self._of(values[0]), "dotted")
                return
            if name == "clFinish":
                waited = [*self.lanes.get(values[0], _Lane()).tips]
            elif name == "clWaitForEvents":
                waited = [self._of(event) for event in values[0]]
            elif dict(zip(entries()[name].names, values, strict=False)).get("blocking"):
                waited = [self._of(result[-1] if isinstance(result, tuple) else result)]
            else:
                return
            node = self._node([name], "ellipse")
            self._edges([*waited, self.host], node, "dotted")
            self.host = node
