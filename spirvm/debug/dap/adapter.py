"""Answers an editor's requests. Work-items are its threads, and findings its exceptions."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty

from spirvm.debug import causes
from spirvm.debug.breakpoints import (
    Breakpoint,
    InstructionLocation,
    LineLocation,
    Location,
    find_file,
    line_location,
    locate,
)
from spirvm.debug.commands import COMMANDS
from spirvm.debug.console import Console, whole_number, with_form
from spirvm.debug.dap.variables import Handles
from spirvm.debug.dap.wire import Body, Fields, Request, Wire
from spirvm.debug.errors import Refused
from spirvm.debug.expressions import parse
from spirvm.debug.session import Interrupted, Session, Stride
from spirvm.debug.stops import Item, Reason, Stop, Watch
from spirvm.diagnostics import Error
from spirvm.diagnostics.names import with_names
from spirvm.diagnostics.render import render
from spirvm.diagnostics.text import printable, quoted

_CAPABILITIES = {
    **dict.fromkeys(
        """supportsConfigurationDoneRequest supportsFunctionBreakpoints supportsStepBack
        supportsConditionalBreakpoints supportsHitConditionalBreakpoints supportsEvaluateForHovers
        supportsDataBreakpoints supportsExceptionInfoRequest supportsCompletionsRequest
        supportsSteppingGranularity supportsTerminateRequest""".split(),
        True,
    ),
    "exceptionBreakpointFilters": [
        {"filter": "findings", "label": "Undefined behaviour", "default": True}
    ],
}
_REASONS = {
    Reason.START: "entry",
    Reason.BREAKPOINT: "breakpoint",
    Reason.WATCHPOINT: "data breakpoint",
    Reason.FINDING: "exception",
    Reason.INTERRUPTED: "pause",
}
_WHILE_RUNNING = frozenset(
    """pause threads disconnect terminate setBreakpoints setFunctionBreakpoints
    setExceptionBreakpoints""".split()
)
_ACCESS_TYPES = {"write": (False, True), "read": (True, False), "readWrite": (True, True)}
Opener = Callable[[Sequence[str], str], Session]  # of a command line's words, and a folder


class Adapter:
    def __init__(self, wire: Wire, open_session: Opener, status: Callable[[], int]) -> None:
        """`open_session` is given no words if the client names no program."""
        self.wire, self._open, self._status = wire, open_session, status
        self._console: Console | None = None
        self._handles: Handles | None = None
        self._deferred: deque[Request | None] = deque()  # what arrived while the launch ran
        self._afterwards: deque[Callable[[], None]] = deque()  # once the answer has been sent
        self._sets: dict[object, list[int]] = {}  # the breakpoints that each request replaces
        self._watchable: list[tuple[str, Watch]] = []
        self._thread_ids: dict[Item, int] = {}
        self._threads: list[Body] = []
        self._first_line = self._first_column = 1
        self._stops_on_entry = self._is_over = False

    @property
    def console(self) -> Console:
        if not self._console:
            raise Refused("nothing has been launched")
        return self._console

    @property
    def session(self) -> Session:
        return self.console.session

    @property
    def handles(self) -> Handles:
        self._handles = self._handles or Handles(self.session)
        return self._handles

    def serve(self) -> None:
        while not self._is_over:
            message = self._deferred.popleft() if self._deferred else self.wire.inbox.get()
            if message is None:
                break
            self._answer(message)
            while self._afterwards and not self._is_over:
                self._afterwards.popleft()()
        if self.wire.failure:
            raise self.wire.failure

    def _answer(self, request: Request) -> None:
        name = request.command
        head = {"request_seq": request.seq, "command": name}
        method = "_on_" + re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
        try:
            if not (handler := getattr(self, method, None)):
                raise Refused(f"spirvm does not support the request {quoted(name)}")
            body = handler(request.fields.object("arguments"))
        except Error as error:
            self.wire.send("response", **head, success=False, message=str(error), body={})
        else:
            self.wire.send("response", **head, success=True, body=body or {})

    def _idle(self) -> None:
        """The launch is running, so only some requests can be answered."""
        with suppress(Empty):
            while True:
                message = self.wire.inbox.get_nowait()
                if message and message.command in _WHILE_RUNNING:
                    self._answer(message)
                else:
                    self._deferred.append(message)
        if self._is_over or None in self._deferred:
            self.session.interrupt()

    def _output(self, text: str, category: str = "console") -> None:
        lines = (printable(line, len(line)) for line in text.removesuffix("\n").split("\n"))
        self.wire.event("output", category=category, output="\n".join(lines) + "\n")

    # Starting and ending.

    def _on_initialize(self, given: Fields) -> Body:
        self._first_line = int(given.get("linesStartAt1", True))
        self._first_column = int(given.get("columnsStartAt1", True))
        return _CAPABILITIES

    def _on_launch(self, given: Fields) -> None:
        if self._console:
            raise Refused("a launch is being debugged already")
        program, words = given.get("program", ""), given.get("args", list[object]())
        self._stops_on_entry = given.get("stopOnEntry", False)
        session = self._open([program, *map(str, words)] if program else [], given.get("cwd", ""))
        session.idle, session.at_findings = self._idle, not given.get("noDebug", False)

        def emit(printed: bytes) -> None:
            self._output(printed.decode(errors="backslashreplace").expandtabs(), "stdout")

        self._console = Console(session, COMMANDS, self._output, emit)
        self._list_threads()
        self._afterwards.append(partial(self.wire.event, "initialized"))

    def _on_configuration_done(self, _: Fields) -> None:
        session = self.session
        if not self._stops_on_entry:
            self._move(session.resume)
            return

        def enter() -> Stop:
            stop = session.step(Stride())
            return stop._replace(reason=Reason.START) if stop.reason is Reason.STEP else stop

        self._move(enter)

    def _on_disconnect(self, _: Fields) -> None:
        self._is_over = True

    def _on_terminate(self, _: Fields) -> None:
        self._on_pause(_)
        self._afterwards.append(partial(self.wire.event, "terminated"))

    # Moving.

    def _move(self, move: Callable[[], Stop]) -> None:
        def run() -> None:
            try:
                stop = move()
            except (Error, Interrupted) as why:  # the client thinks that it runs, until told
                self._output(str(why) or "interrupted")
                stop = self.session.stop._replace(reason=Reason.STEP, finding=None, touch=None)
            self.console.flush_printed()
            if stop.finding or stop.touch or stop.note or stop.reason is Reason.END:
                self._output("\n".join(self.console.stopped(stop)))
            if not self._is_over:
                self._announce(stop)

        self._afterwards.append(run)

    def _announce(self, stop: Stop) -> None:
        self.handles.forget()
        if stop.reason is Reason.END:
            self.wire.event("exited", exitCode=self._status())
            self.wire.event("terminated")
            return
        self._list_threads()
        more: dict[str, object] = {"hitBreakpointIds": [stop.number]} if stop.number else {}
        if stop.finding:
            more = {"description": "Undefined behaviour", "text": str(stop.finding.kind)}
        reason, thread = _REASONS.get(stop.reason, "step"), self._thread_id(self.session.item)
        self.wire.event("stopped", reason=reason, threadId=thread, allThreadsStopped=True, **more)

    def _stepping(self, given: Fields, move: Callable[[Stride], Stop], over_calls: bool) -> None:
        self.session.choose(self._item(given))
        self._move(partial(move, Stride(over_calls, given.get("granularity", "") == "instruction")))

    def _on_next(self, given: Fields) -> None:
        self._stepping(given, self.session.step, True)

    def _on_step_in(self, given: Fields) -> None:
        self._stepping(given, self.session.step, False)

    def _on_step_back(self, given: Fields) -> None:
        self._stepping(given, self.session.reverse_step, True)

    def _on_step_out(self, given: Fields) -> None:
        self._stepping(given, lambda _: self.session.finish(), True)

    def _on_continue(self, given: Fields) -> Body:
        self._stepping(given, lambda _: self.session.resume(), True)
        return {"allThreadsContinued": True}

    def _on_reverse_continue(self, given: Fields) -> None:
        self._stepping(given, lambda _: self.session.reverse_continue(), True)

    def _on_pause(self, _: Fields) -> None:
        self.session.interrupt()

    # Breakpoints.

    def _replace(
        self, key: object, wanted: list[Fields], make: Callable[[Fields], Breakpoint]
    ) -> Body:
        breakpoints, answers = self.session.breakpoints, list[Body]()
        for number in self._sets.pop(key, ()):
            breakpoints.remove(number)
        for each in wanted:
            try:
                new = make(each)
                new.set_condition(self.session.program, each.get("condition", "").strip())
                new.ignored = whole_number(each.get("hitCondition", "").strip(), 1, lowest=1) - 1
            except Error as error:
                number = next(breakpoints.numbers)
                answers.append({"id": number, "verified": False, "message": str(error)})
                continue
            self._sets.setdefault(key, []).append(breakpoints.add(new).number)
            answer: dict[str, object] = {"id": new.number, "verified": True}
            if isinstance(new.location, LineLocation):
                answer["line"] = new.location.line - 1 + self._first_line
            answers.append(answer)
        return {"breakpoints": answers}

    def _line_location(self, path: str, reference: int, line: int) -> Location:
        program = self.session.program
        text = self.handles.text_of(reference) if reference else find_file(program, path)
        if isinstance(text, str):
            return line_location(program, text, line)
        positions = self.session.sources.positions(text)[max(line, 1) - 1 :]
        running = {each.node.index for each in program.all_points() if not each.is_hidden}
        if (position := next((each for each in positions if each in running), None)) is None:
            raise Refused("no instruction runs at or after that line")
        return InstructionLocation(position, f"*{position}")

    def _on_set_breakpoints(self, given: Fields) -> Body:
        source = given.object("source")
        key = source.get("path", ""), source.get("sourceReference", 0)

        def make(each: Fields) -> Breakpoint:
            location = self._line_location(*key, each.get("line", 0) + 1 - self._first_line)
            return Breakpoint(location.text, location)

        return self._replace(key, given.objects("breakpoints"), make)

    def _on_set_function_breakpoints(self, given: Fields) -> Body:
        def make(each: Fields) -> Breakpoint:
            location = locate(self.session.program, each.get("name", ""), None)
            return Breakpoint(location.text, location)

        return self._replace("functions", given.objects("breakpoints"), make)

    def _on_set_exception_breakpoints(self, given: Fields) -> None:
        self.session.at_findings = "findings" in given.get("filters", list[object]())

    def _on_data_breakpoint_info(self, given: Fields) -> Body:
        name, session = given.get("name", ""), self.session
        try:
            if reference := given.get("variablesReference", 0):
                item, datum = self.handles.part(reference, name)
            else:
                item, frame = self._frame(given)
                datum = session.scope(item, frame).evaluate(parse(name))
            watch = causes.watch_of(session, item, datum)
        except Refused as why:
            return {"dataId": None, "description": str(why)}
        self._watchable.append((name := printable(name), watch))
        kinds = ["write"] if datum.holder else [*_ACCESS_TYPES]
        return {"dataId": str(len(self._watchable)), "description": name, "accessTypes": kinds}

    def _on_set_data_breakpoints(self, given: Fields) -> Body:
        def make(each: Fields) -> Breakpoint:
            number = whole_number(each.get("dataId", ""), lowest=1)
            access = _ACCESS_TYPES.get(each.get("accessType", "write"))
            if number > len(self._watchable) or not access:
                raise Refused("there is no such data or access type")
            name, watch = self._watchable[number - 1]
            return Breakpoint(name, None, Watch(watch.datum, watch.item, *access))

        return self._replace("data", given.objects("breakpoints"), make)

    # Looking.

    def _thread_id(self, item: Item) -> int:
        """A work-item's number may be too large for one."""
        return self._thread_ids.setdefault(item, len(self._thread_ids) + 1)

    def _item(self, given: Fields) -> Item:
        number = given.get("threadId", 0)
        if not 0 < number <= len(self._thread_ids):
            raise Refused(f"there is no thread {number}")
        return [*self._thread_ids][number - 1]

    def _frame(self, given: Fields) -> tuple[Item, int]:
        number, session = given.get("frameId", 0), self.session
        return self.handles.frame(number) if number else (session.item, session.frame)

    def _list_threads(self) -> None:
        """Those of the chosen work-item's work-group."""
        session = self.session
        items = session.work_group(session.item) if session.state.place(session.item) else []
        self._threads = [
            {"id": self._thread_id(item), "name": session.name(item)}
            for item in items or [session.item]
        ]

    def _on_threads(self, _: Fields) -> Body:
        return {"threads": self._threads}

    def _on_stack_trace(self, given: Fields) -> Body:
        frames = self.handles.stack(self._item(given), self._first_line, self._first_column)
        wanted = frames[given.get("startFrame", 0) :][: given.get("levels", 0) or None]
        return {"stackFrames": wanted, "totalFrames": len(frames)}

    def _on_scopes(self, given: Fields) -> Body:
        return {"scopes": self.handles.scopes(given.get("frameId", 0))}

    def _on_variables(self, given: Fields) -> Body:
        number, kind = given.get("variablesReference", 0), given.get("filter", "")
        if kind and (kind == "indexed") != self.handles.container(number).is_indexed:
            return {"variables": []}
        start, count = given.get("start", 0), given.get("count", 0)
        return {"variables": self.handles.children(number, start, count)}

    def _on_source(self, given: Fields) -> Body:
        reference = given.object("source").get("sourceReference", given.get("sourceReference", 0))
        text, sources = self.handles.text_of(reference), self.session.sources
        if isinstance(text, str):
            return {"content": "\n".join(sources.lines(text))}
        return {"content": "\n".join(map(sources.instruction, sources.positions(text)))}

    def _on_exception_info(self, _: Fields) -> Body:
        if not (finding := self.session.stop.finding):
            raise Refused("the launch has not stopped at a finding")
        return {
            "exceptionId": str(finding.kind),
            "description": printable(with_names(finding.message), 1000),
            "breakMode": "always",
            "details": {"message": finding.help, "stackTrace": render(finding)},
        }

    def _is_command(self, text: str, item: Item, frame: int) -> bool:
        """In the debug console a variable wins over a command's short name."""
        word = re.split(r"[\s/]", text, maxsplit=1)[0]
        with suppress(Refused):
            if word in self.session.scope(item, frame).visible:
                parse(text)
                return False
        return any(word in (each.name, *each.aliases) for each in COMMANDS)

    def _run_command(self, text: str, item: Item, frame: int) -> str:
        console, session, lines = self.console, self.session, list[str]()
        session.item, session.frame = item, frame
        before, machine, console.say = (session.stop.time, item), session.machine, lines.append
        try:
            console.execute(text)
        finally:
            console.say = self._output
            if console.is_over:
                self._afterwards.append(partial(self.wire.event, "terminated"))
            elif before != (session.stop.time, session.item) or machine is not session.machine:
                self._afterwards.append(partial(self._announce, session.stop))
        return "\n".join(lines)

    def _on_evaluate(self, given: Fields) -> Body:
        text, (item, frame) = given.get("expression", "").strip(), self._frame(given)
        if given.get("context", "") == "repl" and self._is_command(text, item, frame):
            return {"result": self._run_command(text, item, frame), "variablesReference": 0}
        scope, (text, form) = self.session.scope(item, frame), with_form(text)
        fields = self.handles.described(scope, item, scope.evaluate(parse(text)), form)
        return {"result": fields.pop("value"), **fields}

    def _on_completions(self, given: Fields) -> Body:
        column = max(given.get("column", 1) - self._first_column, 0)
        text, console = given.get("text", "")[:column], self.console
        self.session.item, self.session.frame = self._frame(given)
        words = console.completions(text) or console.completions(f"print {text}")
        return {"targets": [{"label": word} for word in words]}
