"""Reads commands from a terminal, with history and completion, or from a script."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from spirvm.debug.console import Console
from spirvm.diagnostics import Error
from spirvm.diagnostics.text import printable
from spirvm.diagnostics.text_files import as_text

PROMPT = "(spirvm) "
_LONGEST_LINE = 1 << 16


@contextmanager
def _interrupting(console: Console) -> Iterator[None]:
    """Ctrl-C pauses the launch. An exception could leave a replay half begun."""
    earlier = signal.signal(signal.SIGINT, lambda *_: console.session.interrupt())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


def _succeeds(console: Console, line: str, complain: Callable[[str], None]) -> bool:
    try:
        console.execute(line)
    except Error as error:
        complain(f"error: {error}")
        return False
    return True


def run_script(console: Console, complain: Callable[[str], None]) -> bool:
    """Shows each command before its output. Gives whether they all succeeded."""
    if not sys.stdin:
        return True
    script, succeeded = as_text(sys.stdin.buffer), True
    while not console.is_over and (line := script.readline(_LONGEST_LINE + 1)):
        if len(line) > _LONGEST_LINE:  # its rest must not pass for a command
            complain(f"error: a line of the script has more than {_LONGEST_LINE:,} characters")
            return False
        if line := line.lstrip("\ufeff").strip():  # joined files have a mark in the middle
            console.say(PROMPT + printable(line, 400))
            succeeded &= _succeeds(console, line, complain)
    return succeeded


def _enable_editing(console: Console) -> None:
    try:
        import readline
    except ImportError:  # as on Windows, where the console has a history of its own
        return
    matches: list[str] = []

    def complete(word: str, state: int) -> str | None:
        if not state:
            line = readline.get_line_buffer()[: readline.get_endidx()]
            found = console.completions(line)
            # readline ends a word at a hyphen, which a command's name may have.
            kept = 0 if " " in line.lstrip() else len(line.lstrip()) - len(word)
            ending = " " * (len(found) == 1 and " " not in line.lstrip())
            matches[:] = [each[kept:] + ending for each in found]
        return matches[state] if state < len(matches) else None

    readline.set_completer(complete)
    readline.set_completer_delims(" \t()[]+-*/&|^!~<>=?:,.@%")
    is_libedit = "libedit" in (readline.__doc__ or "")
    readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")


def interact(console: Console, complain: Callable[[str], None]) -> None:
    _enable_editing(console)
    again = ""
    while not console.is_over:
        try:
            line, again = input(PROMPT).strip() or again, ""
            with _interrupting(console):
                if line and _succeeds(console, line, complain) and not line.startswith("#"):
                    found, rest = console.find(line)
                    again = f"{found.name} {rest * (found.name != 'list')}" * found.repeats
        except UnicodeError:
            complain("error: that line is not text")
        except EOFError:
            console.say("")
            return
        except KeyboardInterrupt as stop:
            if type(stop) is not KeyboardInterrupt:  # a signal asks the process to end
                raise
            console.say("")
