"""The end of `spirvm.runtime.tally` that `spirvm exec` holds."""

import json
import os
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Self, get_args

from spirvm.diagnostics.records import Record
from spirvm.runtime import tally

_MESSAGES = {message.__name__: message for message in get_args(tally.Message)}
_LAST_LINE = b"end\n"


class Listener:
    """It listens for the time of a `with` block."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: dict[tuple[str, int], Record] = {}  # one a cause, over all processes
        self.unseen: list[Record] = []  # those that no process has shown to the user
        self.allowed: dict[str, Record] = {}
        self.used_rules: set[str] = set()
        self.used_patterns: set[str] = set()
        self.captured: set[str] = set()  # files
        self.capturing_patterns: set[str] = set()
        self.incomplete: dict[str, None] = {}
        self.running: dict[str, tally.Running] = {}
        self.failed_calls: dict[object, tuple[tally.FailedCall, int]] = {}  # the first, and a count
        self._allocated: dict[str, tally.Allocated] = {}
        self.launches: dict[tuple[str, str | None], tuple[int, float]] = {}  # by kernel and reason
        self._told: Counter[tuple[int, str]] = Counter()
        self._stderr = None
        with suppress(OSError):
            self._stderr = [(found := os.fstat(2)).st_dev, found.st_ino]

    def __enter__(self) -> Self:
        os.mkfifo(self.path, 0o600)
        self._pipe = os.open(self.path, os.O_RDWR)  # as a writer too, it never meets the end
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        os.write(self._pipe, b"\n" + _LAST_LINE)
        self._thread.join()
        os.close(self._pipe)
        for launch in self.running.values():
            self.incomplete |= dict.fromkeys(launch.incomplete)
            for record in map(Record._make, launch.findings):
                self._add(launch.process, record, is_seen=False)
        leaks = [(each.process, Record._make(each.record)) for each in self._allocated.values()]
        for process, record in {record.text: (by, record) for by, record in leaks}.values():
            self._add(process, record, is_seen=False)

    def _listen(self) -> None:
        with open(self._pipe, "rb", closefd=False) as pipe:
            for line in iter(pipe.readline, _LAST_LINE):
                try:
                    name, *fields = json.loads(line)
                except ValueError:  # empty, or cut short
                    continue
                self._note(_MESSAGES[name](*fields))

    def _add(self, process: int, record: Record, is_seen: bool) -> None:
        """A process that tells of one cause twice has met it in two modules."""
        self._told[process, record.cause] += 1
        if (key := (record.cause, self._told[process, record.cause])) not in self.records:
            self.records[key] = record
            self.unseen += [] if is_seen else [record]

    def _note(self, message: tally.Message) -> None:
        match message:
            case tally.Found(process, fields, stderr):
                record = Record._make(fields)
                is_ours = stderr is not None and list(stderr) == self._stderr
                self._add(process, record, is_ours or not record.data["test"])  # pytest captures
            case tally.Allowed(fields, rules):
                record = Record._make(fields)
                self.allowed.setdefault(record.cause, record)
                self.used_rules.update(rules)
            case tally.Allocated(allocation):
                self._allocated[allocation] = message
            case tally.Freed(allocation):
                self._allocated.pop(allocation, None)
            case tally.Checked(pattern):
                self.used_patterns.add(pattern)
            case tally.Captured(path, patterns):
                self.captured.update(filter(None, [path]))
                self.capturing_patterns.update(patterns)
            case tally.FailedCall(function, error, _, site):
                first, count = self.failed_calls.get((function, error, site), (message, 0))
                self.failed_calls[function, error, site] = first, count + 1
            case tally.GaveUp(what):
                self.incomplete[what] = None
            case tally.Running(launch):
                if earlier := self.running.get(launch):
                    message.findings[:0] = earlier.findings
                self.running[launch] = message
            case tally.Ran(kernel, seconds, reason):
                count, total = self.launches.get((kernel, reason), (0, 0.0))
                self.launches[kernel, reason] = count + 1, total + seconds
            case tally.Ended(launch):
                self.running.pop(launch, None)
