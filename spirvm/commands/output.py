"""Writes to the terminal. Results go to stdout, and everything said about them to stderr."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import click

from spirvm.diagnostics.render import REPORT_VERSION
from spirvm.diagnostics.text import printable

WANTS_JSON = "spirvm.json"
_QUIET_SECONDS = 1.0
_BAR_WIDTH = 24


def _remember_json(ctx: click.Context, _: click.Parameter, value: bool) -> bool:
    ctx.meta[WANTS_JSON] = value
    return value


# Eager, so that an error in another option is reported as JSON too.
json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    is_eager=True,
    callback=_remember_json,
    help="Report as one JSON object on stdout.",
)


def harmless(text: str) -> str:
    """Keeps newlines and tabs, and escapes every other control character."""
    return "".join(c if c in "\n\t" else printable(c) for c in text)


def _write(text: str, to_stderr: bool) -> None:
    encoding = (sys.stderr if to_stderr else sys.stdout).encoding or "utf-8"
    click.echo(harmless(text).encode(encoding, "backslashreplace").decode(encoding), err=to_stderr)


def say(text: str) -> None:
    _write(text, to_stderr=False)


def remark(text: str) -> None:
    _write(text, to_stderr=True)


def warn(text: str) -> None:
    remark(f"spirvm: warning: {text}")


def emit_json(report: Mapping[str, object]) -> None:
    import json

    click.echo(json.dumps({"version": REPORT_VERSION, **report}, indent=2, allow_nan=False))


def emit_printed(printed: bytes) -> None:
    """printf's output: byte for byte into a file or a pipe, and made harmless for a terminal."""
    if not printed:
        return
    if sys.stdout.isatty():
        say(printed.decode(errors="backslashreplace").removesuffix("\n"))
    else:
        click.echo(printed, nl=False)


def overwrite(line: str) -> None:
    """The line of progress, if stderr is a terminal."""
    if sys.stderr.isatty():
        click.echo(f"\r{line}\x1b[K", nl=False, err=True)


@contextmanager
def progress(noun: str = "work-items") -> Iterator[Callable[[int, int], None] | None]:
    """A function to call with the work done and its total; None unless stderr is a terminal."""
    start, shown = time.monotonic(), False

    def show(done: int, total: int) -> None:
        nonlocal shown
        if (seconds := time.monotonic() - start) >= _QUIET_SECONDS:
            shown = True
            bar = "#" * (_BAR_WIDTH * done // max(total, 1))
            overwrite(f"[{bar:<{_BAR_WIDTH}}] {done:,} of {total:,} {noun}, {seconds:.0f} s")

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if shown:
            overwrite("")
