"""The protocol's messages: JSON, each after a header with its length."""

import json
import os
import queue
import re
import threading
from collections.abc import Iterator, Mapping
from itertools import count
from typing import BinaryIO, NamedTuple, TypeVar

from spirvm.debug.errors import Refused

T = TypeVar("T")
Body = Mapping[str, object]
_LONGEST_HEADER, _LONGEST_MESSAGE = 1 << 12, 1 << 24
_TYPE_NAMES = {
    str: "a string",
    int: "an integer",
    bool: "a boolean",
    list: "a list",
    dict: "an object",
}


class Fields:
    """An object from the client, whose fields are checked as they are read. null is absent."""

    def __init__(self, data: object) -> None:
        if not isinstance(data, dict):
            raise Refused("expected a JSON object")
        self._data = data

    def get(self, name: str, default: T) -> T:
        if (value := self._data.get(name)) is None:
            return default
        if type(value) is not type(default):
            raise Refused(f"{name} must be {_TYPE_NAMES[type(default)]}")
        return value

    def object(self, name: str) -> "Fields":
        return Fields(self.get(name, {}))

    def objects(self, name: str) -> list["Fields"]:
        return [*map(Fields, self.get(name, []))]


class Request(NamedTuple):
    seq: int
    command: str
    fields: Fields


def _requests(descriptor: int) -> Iterator[Request]:
    """It reads with no buffered file, whose lock would abort Python's exit."""
    data = bytearray()

    def more() -> bool:
        data.extend(chunk := os.read(descriptor, 1 << 16))
        return bool(chunk)

    while True:
        while (end := data.find(b"\r\n\r\n")) < 0 and len(data) < _LONGEST_HEADER:
            if not more():
                if data.strip():
                    raise Refused("the input ends inside a message's header")
                return
        match = re.search(rb"(?im)^content-length: *([0-9]{1,9})\s*$", data[: max(end, 0)])
        if not match or (size := int(match[1])) > _LONGEST_MESSAGE:
            raise Refused("a message has no Content-Length, or is too long")
        while len(data) < end + 4 + size:
            if not more():
                raise Refused("the input ends inside a message")
        try:
            message = json.loads(data[end + 4 : end + 4 + size])
        except (ValueError, RecursionError):
            raise Refused("a message is not JSON") from None
        del data[: end + 4 + size]
        fields = Fields(message)
        if fields.get("type", "") == "request":
            yield Request(fields.get("seq", 0), fields.get("command", ""), fields)


class Wire:
    """A thread reads, so that a request can arrive while the launch runs."""

    def __init__(self, descriptor: int, output: BinaryIO) -> None:
        self._output, self._numbers = output, count(1)
        self.inbox: queue.SimpleQueue[Request | None] = queue.SimpleQueue()  # None ends it
        self.failure: Exception | None = None  # why it ended early
        threading.Thread(target=self._read, args=(descriptor,), daemon=True).start()

    def _read(self, descriptor: int) -> None:
        try:
            for request in _requests(descriptor):
                self.inbox.put(request)
        except (Refused, OSError) as error:
            self.failure = error
        self.inbox.put(None)

    def send(self, type: str, **fields: object) -> None:
        data = json.dumps({"seq": next(self._numbers), "type": type, **fields}).encode()
        self._output.write(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
        self._output.flush()

    def event(self, name: str, **body: object) -> None:
        self.send("event", event=name, body=body)
