"""The adapter, driven by dap-python's client, which checks each message against its own models."""

import os
import select
import subprocess
import sys

import pytest
from dap import Client, handler
from dap.base import ErrorResponse, Response, ResponseBody
from dap.events import ExitedEvent, InitializedEvent, OutputEvent, StoppedEvent

from spirvm.debug.dap.adapter import Adapter
from tests.support import ROOT, spirvm_command

SOURCE = """int at(global int *a, int i) { return a[i]; }
kernel void k(global int *a, global int *out) {
    int id = get_global_id(0);
    int2 pair = (int2)(id, id * 2);
    printf("from %d\\n", id);
    out[id] = pair.y + 1;
    out[id] += at(a, id + 1);
    while (a[0]) {}
}"""
COMMAND = [sys.executable, "-m", "spirvm", "debug", "--dap"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}


class Stopped(StoppedEvent):
    hitBreakpointIds: list[int] | None = None


class ExceptionInfo(ResponseBody):
    exceptionId: str
    breakMode: str


class Editor:
    def __init__(self, *words):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.process = subprocess.Popen([*COMMAND, *words], env=ENVIRONMENT, **pipes)
        self.client, self.inbox, self.output = Client("spirvm"), [], ""
        self.capabilities = self.next()

    def next(self):
        self.process.stdin.write(self.client.send())
        while not self.inbox:
            assert select.select([self.process.stdout], [], [], 60)[0]
            assert (data := self.process.stdout.read(1 << 16))
            for message in self.client.receive(data):
                if isinstance(message, OutputEvent):
                    self.output += message.output
                else:
                    self.inbox.append(message)
        return self.inbox.pop(0)

    def ask(self, command, **arguments):
        self.client.send_request(command, arguments)
        return self.next()

    def move(self, command, **arguments):
        """Gives the stop, and keeps its thread and its frames."""
        assert not isinstance(answer := self.ask(command, **arguments), ErrorResponse), answer
        stop = self.next()
        if isinstance(stop, StoppedEvent):
            self.thread = stop.threadId
            self.frames = self.ask("stackTrace", threadId=self.thread).stackFrames
        return stop

    def children(self, reference, **paging):
        return {
            v.name: v
            for v in self.ask("variables", variablesReference=reference, **paging).variables
        }

    def scope(self, name, frame=0):
        scopes = self.ask("scopes", frameId=self.frames[frame].id).scopes
        return next(each.variablesReference for each in scopes if each.name == name)

    def evaluate(self, text, context="watch"):
        return self.ask("evaluate", expression=text, frameId=self.frames[0].id, context=context)


@pytest.fixture
def editor(monkeypatch):
    # Where the client departs from the specification: it takes the ids of breakpoints for strings,
    # misspells exceptionId, and checks an acknowledgement's empty body as if it were the response.
    monkeypatch.setattr(handler, "ExceptionInfoResponse", ExceptionInfo)
    monkeypatch.setattr(handler, "StoppedEvent", Stopped)
    for name, model in [*vars(handler).items()]:
        if isinstance(model, type) and Response in model.__bases__ and model is not ErrorResponse:
            monkeypatch.setattr(handler, name, ResponseBody)
    started = []
    yield lambda *words: started.append(Editor(*words)) or started[-1]
    for each in started:
        each.process.kill()
        each.process.communicate()


def test_an_editor_debugs_a_launch_that_it_names(built, editor, tmp_path):
    built(SOURCE)
    e = editor()
    assert e.capabilities.supportsStepBack
    assert "No such file" in e.ask("launch", program="absent.spv").message
    e.ask("launch", program="k.spv", args=["--global", 4, "arange:i32:4", "zeros:i32:4"])
    assert isinstance(e.next(), InitializedEvent)
    wanted = [{"line": 5, "condition": "id == 2"}, {"line": 99}, {"line": 6, "condition": "di"}]
    answer = e.ask("setBreakpoints", source={"path": str(tmp_path / "k.cl")}, breakpoints=wanted)
    assert [each.verified for each in answer.breakpoints] == [True, False, False]

    assert e.move("configurationDone").reason == "breakpoint"
    threads = {each.id: each.name for each in e.ask("threads").threads}
    assert len(threads) == 4 and threads[e.thread] == "work-item (2,0,0)"
    assert (e.frames[0].line, e.frames[0].source.path) == (5, str(tmp_path / "k.cl"))
    pair = e.children(e.scope("Locals"))["pair"]
    assert (pair.value, e.children(pair.variablesReference)["[1]"].value) == ("{2, 4}", "4")
    across = e.children(e.children(e.scope("Work-group"))["id"].variablesReference)
    assert [each.value for each in across.values()] == [*"0123"]

    out = e.children(e.scope("Arguments"))["out"]
    assert [*e.children(out.variablesReference, filter="indexed", start=3, count=9)] == ["[3]"]
    data = e.ask("dataBreakpointInfo", variablesReference=out.variablesReference, name="[1]")
    e.ask("setDataBreakpoints", breakpoints=[{"dataId": data.dataId}])
    assert e.move("continue", threadId=e.thread).reason == "data breakpoint"
    assert threads[e.thread] == "work-item (1,0,0)" and "from 3\n" in e.output
    e.ask("setDataBreakpoints", breakpoints=[])

    assert e.move("continue", threadId=e.thread).reason == "exception"
    assert [(each.name, each.line) for each in e.frames] == [("at", 1), ("k", 7)]
    assert e.ask("exceptionInfo", threadId=e.thread).exceptionId == "out-of-bounds"
    assert (e.evaluate("i").result, e.evaluate("i", "repl").result) == ("4", "4")
    assert "(3,0,0)  4" in e.evaluate("sub-group i", "repl").result
    assert "no variable" in e.evaluate("nothing").message
    e.move("stepOut", threadId=e.thread)
    assert [(e.move("stepBack", threadId=e.thread), e.frames[0].line)[1] for _ in "12"] == [7, 6]
    assert e.move("reverseContinue", threadId=e.thread).reason == "breakpoint"
    assert e.move("continue", threadId=e.thread).reason == "exception"
    assert e.move("continue", threadId=e.thread) == ExitedEvent(exitCode=3)


def test_an_editor_pauses_a_module_with_no_source_and_survives_bad_requests(built, editor):
    built(SOURCE, "backend")
    e = editor("k.spv", "--global", "1", "i32:1,1", "zeros:i32:1")
    assert "nothing has been launched" in e.ask("configurationDone").message
    e.ask("launch", stopOnEntry=True)
    e.next()
    assert e.move("configurationDone").reason == "entry"
    e.move("stepIn", threadId=e.thread)
    listing = e.ask("source", sourceReference=e.frames[0].source.sourceReference).content
    assert listing.split("\n")[e.frames[0].line - 1] in e.evaluate("frame", "repl").result
    for command, arguments in [
        ("next", {"threadId": 99}),
        ("next", {"threadId": "one"}),
        ("variables", {"variablesReference": -1}),
        ("setBreakpoints", {"breakpoints": [3]}),
        ("goto", {}),
    ]:
        assert isinstance(e.ask(command, **arguments), ErrorResponse)
    e.ask("continue", threadId=e.thread)
    assert len(e.ask("threads").threads) == 1
    assert e.move("pause", threadId=e.thread).reason == "pause"
    e.ask("continue", threadId=e.thread)
    e.ask("disconnect")
    assert e.process.wait(60) == 0


def test_an_editors_override_holds_when_the_module_is_built_again(built, monkeypatch):
    built(SOURCE)
    seen = []

    def serve(adapter):
        adapter._open(["k.spv", "--made-by=other", "--global=1", "i32:0", "i32:0"], "")
        seen.append(os.environ.get("SPIRVM_MADE_BY"))

    monkeypatch.setattr("spirvm.debug.dap.wire.Wire", lambda *_: None)
    monkeypatch.setattr(Adapter, "serve", serve)
    assert spirvm_command("debug", "--dap").exit_code == 0
    assert (seen, os.environ.get("SPIRVM_MADE_BY")) == (["other"], None)


def test_what_is_not_the_protocol_is_refused():
    given = {"input": b"Content-Length: 3\r\n\r\n{{{", "capture_output": True, "timeout": 60}
    done = subprocess.run(COMMAND, env=ENVIRONMENT, **given)
    assert (done.returncode, done.stderr) == (2, b"spirvm: error: a message is not JSON\n")
