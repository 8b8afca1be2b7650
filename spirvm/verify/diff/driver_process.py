"""Keeps a driver loaded in a child process, since its first build can cost ten later ones."""

import atexit
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from spirvm.diagnostics import LimitReached
from spirvm.diagnostics.system import require_posix
from spirvm.diagnostics.text import printable

_EXIT_SECONDS = 5


class DriverProcess:
    def __init__(self) -> None:
        require_posix("--device")
        self.environment, self.is_fresh = dict(os.environ), True
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("device_child.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )

    def perform(self, folder: Path, seconds: float | None) -> str | None:
        """Has it do the job in a folder. If the process dies of that, says how."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            with suppress(BrokenPipeError):
                requests.write(os.fsencode(folder).hex().encode() + b"\n")
            if not select.select([replies], [], [], seconds)[0]:
                raise LimitReached(f"the device was stopped after {seconds:g} s")
            if replies.read(1):
                return None
        except BaseException:
            self._process.kill()
            self.close()
            raise
        self.close()
        code, log = self._process.returncode, folder / "stderr"
        names = {-each.value: each.name for each in signal.Signals}
        last = log.read_text(errors="replace").strip().splitlines()[-1:] if log.exists() else []
        return ": ".join([names.get(code, f"exit status {code}"), *map(printable, last)])

    def close(self) -> None:
        with self._process as process:  # which may have ended already
            assert process.stdin
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
            process.kill()


_idle: list[DriverProcess] = []


def take() -> DriverProcess:
    """The environment chooses the drivers, so one that was started in another will not do."""
    with suppress(IndexError):
        while (driver := _idle.pop()).environment != os.environ:
            driver.close()
        return driver
    return DriverProcess()


def keep(driver: DriverProcess) -> None:
    driver.is_fresh = False
    _idle.append(driver)


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()
