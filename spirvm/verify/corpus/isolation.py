"""Runs jobs in a child process, which can be limited, killed and replaced.

A child takes one job after another. It leads a process group, so that a compiler that it started
ends with it, and it ends that group itself when its parent goes.
"""

import gc
import json
import os
import pickle
import queue
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from spirvm import __version__
from spirvm.diagnostics import Unsupported
from spirvm.diagnostics.status import Status
from spirvm.ir.producers.table import VARIABLE as MADE_BY
from spirvm.verify.corpus.jobs import Job, Result, failure

_START_SECONDS = 120


class Parcel(NamedTuple):
    """What a job needs on a machine that has other files."""

    version: str
    folder: str  # the current one
    files: dict[str, bytes]
    made_by: str  # the sender's --made-by


class Child:
    def __init__(self, server: str, memory: int) -> None:
        self.serves = server, memory
        self.scratch = os.path.realpath(tempfile.mkdtemp(prefix="spirvm-"))
        self.log = tempfile.TemporaryFile()
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",  # each thread's buffers would count against the limit
            "TMPDIR": self.scratch,
        }
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", server, str(memory), self.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=environment,
            start_new_session=True,
        )
        self.started = False

    def _line(self, seconds: float) -> bytes:
        """Raises TimeoutError or EOFError."""
        assert self.process.stdout
        source, deadline, line = self.process.stdout.fileno(), time.monotonic() + seconds, b""
        poller = select.poll()
        poller.register(source, select.POLLIN)
        while not line.endswith(b"\n"):
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            if poller.poll(min(left, 60) * 1000):
                if not (part := os.read(source, 1 << 20)):
                    raise EOFError
                line += part
        return line

    def ask(self, job: Job, parcel: Parcel | None) -> Result:
        assert self.process.stdin
        try:
            if not self.started:  # its imports are not the first module's to pay for
                self.started = bool(self._line(_START_SECONDS))
            start = time.monotonic()
            pickle.dump((job, parcel), self.process.stdin)
            self.process.stdin.flush()
            result: Result = json.loads(self._line(job.limits.seconds))
            return result | {"seconds": round(time.monotonic() - start, 3)}
        except TimeoutError:
            if not self.started:
                reason = f"its process did not start within {_START_SECONDS} s"
                return failure(Status.LIMIT_REACHED, reason) | {"transient": True}
            reason = f"stopped at the time limit of {job.limits.seconds:g} s"
            return failure(Status.LIMIT_REACHED, reason) | {"seconds": job.limits.seconds}
        except (EOFError, BrokenPipeError):
            return self._death()

    def _death(self) -> Result:
        self.kill()
        code = self.process.wait()
        self.log.seek(max(0, os.fstat(self.log.fileno()).st_size - 2000))
        log = self.log.read().decode(errors="replace")
        if code == -signal.SIGKILL or "MemoryError" in log:
            reason = "its process was killed, or ran out of memory"
            return failure(Status.LIMIT_REACHED, reason) | {"transient": True}
        ending = f"signal {-code}" if code < 0 else f"status {code}"
        reason = f"error: its process ended with {ending}\n{log}"
        return failure(Status.INTERNAL_ERROR, reason.strip())

    def kill(self) -> None:
        if self.process.returncode is None:  # once it is reaped, its id may be another's
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError), self.log, self.process:
            pass
        shutil.rmtree(self.scratch, ignore_errors=True)


class Children:
    """As many as there are threads that call `run` at once."""

    def __init__(self) -> None:
        self._idle: list[Child] = []
        self._busy: set[Child] = set()
        self._lock = threading.Lock()
        self._closed = False

    def _take(self, job: Job) -> Child:
        serves = job.server, job.limits.memory
        with self._lock:
            if self._closed:
                raise InterruptedError
            while self._idle and (
                self._idle[-1].serves != serves or self._idle[-1].process.poll() is not None
            ):
                self._idle.pop().close()
            child = self._idle.pop() if self._idle else Child(*serves)
            self._busy.add(child)
            return child

    def run(self, job: Job, parcel: Parcel | None = None) -> Result:
        child, sound = self._take(job), False
        try:
            result = child.ask(job, parcel)
            sound = result["exit_status"] not in (Status.LIMIT_REACHED, Status.INTERNAL_ERROR)
            return result
        finally:
            with self._lock:
                self._busy.remove(child)
                if sound and not self._closed:
                    self._idle.append(child)
                else:
                    child.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._busy:
                child.kill()
            while self._idle:
                self._idle.pop().close()


_OF_THIS_WORKER = Children()


def run_parcel(job: Job, parcel: Parcel) -> Result:
    """What a cluster's worker is asked to do."""
    if parcel.version != __version__:
        raise Unsupported(f"a worker has spirvm {__version__}, and this is {parcel.version}")
    return _OF_THIS_WORKER.run(job, parcel)


def _unpacked(handle: Callable[[Job], Result], job: Job, parcel: Parcel, root: str) -> str:
    """Runs the job in a copy of the sender's files, laid out as they are there."""
    try:
        for path, data in parcel.files.items():
            os.makedirs(os.path.dirname(root + path), exist_ok=True)
            with open(root + path, "wb") as file:
                file.write(data)
        os.environ[MADE_BY] = parcel.made_by
        os.makedirs(root + parcel.folder, exist_ok=True)
        os.chdir(root + parcel.folder)
        paths = tuple(root * os.path.isabs(path) + path for path in job.paths)
        return json.dumps(handle(job._replace(paths=paths))).replace(json.dumps(root)[1:-1], "")
    finally:
        os.chdir(os.path.dirname(root))
        shutil.rmtree(root, ignore_errors=True)


def _listen(requests: "queue.SimpleQueue[tuple[Job, Parcel | None]]", scratch: str) -> None:
    try:
        with open(os.dup(0), "rb") as stream:
            while True:
                requests.put(pickle.load(stream))  # from the parent, through its own pipe
    except EOFError:
        pass
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)


def serve(handle: Callable[[Job], Result]) -> None:
    """The child's side. `handle` turns its own errors into results."""
    import resource  # which only POSIX has

    memory, scratch = int(sys.argv[1]), sys.argv[2]
    replies = open(os.dup(1), "w")
    os.dup2(2, 1)
    requests: queue.SimpleQueue[tuple[Job, Parcel | None]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, scratch), daemon=True).start()
    # Not RLIMIT_AS, which also counts the address space that compilers and drivers only reserve.
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    soft = memory if hard == resource.RLIM_INFINITY else min(memory, hard)
    resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
    gc.freeze()
    gc.set_threshold(200_000)  # a job makes many objects, and little garbage until it ends
    print("ready", file=replies, flush=True)
    while True:
        job, parcel = requests.get()
        root = os.path.join(scratch, "files")
        reply = _unpacked(handle, job, parcel, root) if parcel else json.dumps(handle(job))
        print(reply, file=replies, flush=True)
