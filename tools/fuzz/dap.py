"""Plays mutated sessions of an editor to the debug adapter, which must answer each request."""

import json
import random
import re
import threading
from collections.abc import Iterator
from typing import BinaryIO
from unittest.mock import patch

from spirvm.debug.dap.wire import Wire
from tools.fuzz.campaign import Target
from tools.fuzz.scripts import LAUNCH, WORDS, beside_a_module
from tools.fuzz.texts import assert_inert, command, damage, edited

_THREAD, _FRAME = {"threadId": 1}, {"frameId": 1}
_OPENING = [
    ("initialize", {"linesStartAt1": True, "columnsStartAt1": True}),
    ("launch", {"program": LAUNCH[0], "args": LAUNCH[1:], "stopOnEntry": False, "cwd": ""}),
    ("setBreakpoints", {"source": {"path": "program.cl"}, "breakpoints": [{"line": 10}]}),
    ("setFunctionBreakpoints", {"breakpoints": [{"name": "at", "condition": "column > 1"}]}),
    ("setExceptionBreakpoints", {"filters": ["findings"]}),
    ("configurationDone", {}),
    ("threads", {}),
    ("stackTrace", {**_THREAD, "startFrame": 0, "levels": 20}),
    ("scopes", _FRAME),
]
_LOOKING = [
    *(("variables", {"variablesReference": n, "start": 0, "count": 9}) for n in range(2, 12)),
    ("source", {"sourceReference": 1}),
    ("setBreakpoints", {"source": {"sourceReference": 1}, "breakpoints": [{"line": 3}]}),
    ("evaluate", {**_FRAME, "expression": "link.grid[1]", "context": "watch"}),
    ("evaluate", {**_FRAME, "expression": "work-group id", "context": "repl"}),
    ("completions", {**_FRAME, "text": "print link.g", "column": 13}),
    ("exceptionInfo", _THREAD),
]
_MOVING = [
    ("dataBreakpointInfo", {**_FRAME, "name": "tile[1]"}),
    ("dataBreakpointInfo", {"variablesReference": 2, "name": "link"}),
    ("setDataBreakpoints", {"breakpoints": [{"dataId": "1", "hitCondition": "1"}]}),
    ("next", {**_THREAD, "granularity": "instruction"}),
    *((name, _THREAD) for name in "stepIn stepOut continue stepBack reverseContinue".split()),
    ("evaluate", {"expression": "continue", "context": "repl"}),
    *((name, _THREAD) for name in "exceptionInfo stackTrace pause continue terminate".split()),
]
_VERBATIM = ("content", "path", "command")  # a file's text and name, and the client's own word


def _seeds() -> dict[str, list[bytes]]:
    return {"sessions": [json.dumps(_OPENING + rest).encode() for rest in (_LOOKING, _MOVING)]}


def mutate(seed: bytes, rng: random.Random) -> bytes:
    steps = json.loads(seed)
    for _ in range(rng.choice((0, 1, 3))):
        steps.insert(rng.randrange(len(steps)), json.loads(json.dumps(rng.choice(steps))))
    for _, arguments in steps:
        for key in ("expression", "name", "text"):
            if key in arguments and rng.random() < 0.5:
                arguments[key] = edited(arguments[key], WORDS, rng)
    requests = [
        {"seq": seq, "type": "request", "command": name, "arguments": arguments}
        for seq, (name, arguments) in enumerate(steps, 1)
    ]
    for _ in range(rng.choice((1, 2, 4))):
        request = rng.choice(requests)
        inner = request.get("arguments")
        damage(inner if inner and isinstance(inner, dict) and rng.random() < 0.9 else request, rng)
    stream = "".join(f"Content-Length: {len(b)}\r\n\r\n{b}" for b in map(json.dumps, requests))
    if rng.random() < 0.1:
        stream = edited(stream, [*'{}[]",:0-', "\r\n"], rng)
    return stream.encode(errors="surrogateescape")


def _messages(stream: bytes) -> list[dict[str, object]]:
    return [json.loads(each) for each in re.split(rb"Content-Length: \d+\r\n\r\n", stream)[1:]]


def _texts(data: object) -> Iterator[str]:
    if isinstance(data, dict):
        data = [value for key, value in data.items() if key not in _VERBATIM]
    if isinstance(data, list):
        yield from (text for each in data for text in _texts(each))
    elif isinstance(data, str):
        yield data


def attempt(stream: bytes, rng: random.Random) -> str:
    asked = []

    def wire(_: int, output: BinaryIO) -> Wire:
        """It has read all the requests, so that no outcome depends on its thread's timing."""
        with open("requests", "w+b", buffering=0) as file:
            file.write(stream)
            file.seek(0)
            others = threading.enumerate()
            made = Wire(file.fileno(), output)
            for thread in set(threading.enumerate()).difference(others):
                thread.join()
        asked.append(made.inbox.qsize() - 1)
        return made

    with beside_a_module(rng), patch("spirvm.debug.dap.wire.Wire", wire):
        done = command("debug", "--dap")
    messages = _messages(done.stdout_bytes)
    for text in _texts([messages, done.stderr]):
        assert_inert(text)
    answers = [each["success"] for each in messages if each["type"] == "response"]
    assert [len(answers)] == asked, "a request has no answer"
    if done.exit_code:
        return f"status {done.exit_code}"
    return "most requests succeeded" if 2 * sum(answers) > len(answers) else "most were refused"


TARGET = Target(_seeds, mutate, attempt)
