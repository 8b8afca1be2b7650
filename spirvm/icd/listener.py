"""The end of `spirvm.runtime.tally` that `spirvm exec` holds."""

import json
import os
import threading
from collections import Counter
from pathlib import Path
from typing import Self, get_args

from spirvm.runtime.tally import Ended, Found, GaveUp, Message, Running

_MESSAGES = {message.__name__: message for message in get_args(Message)}
_LAST_LINE = b"end\n"


class Listener:
    """It listens for the time of a `with` block."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.kinds: Counter[str] = Counter()
        self.incomplete: dict[str, None] = {}
        self.running: dict[str, Running] = {}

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

    def _listen(self) -> None:
        with open(self._pipe, "rb", closefd=False) as pipe:
            for line in iter(pipe.readline, _LAST_LINE):
                try:
                    name, *fields = json.loads(line)
                except ValueError:  # empty, or cut short
                    continue
                self._note(_MESSAGES[name](*fields))

    def _note(self, message: Message) -> None:
        match message:
            case Found(kind):
                self.kinds[kind] += 1
            case GaveUp(what):
                self.incomplete[what] = None
            case Running(launch):
                if earlier := self.running.get(launch):
                    message.findings[:0] = earlier.findings
                self.running[launch] = message
            case Ended(launch):
                self.running.pop(launch, None)
