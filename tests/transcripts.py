"""Runs the manual's `console` blocks as a reader would, and compares what they print.

A line that starts with `$ ` is a command, one with `(spirvm) ` is typed into the last command, and
`...` stands for any text. A block that follows "as `NAME`:" is saved in that file.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from spirvm.commands import cli

_BLOCK = re.compile(r"(?:\bas `([^`\n]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.M | re.S)


def split_at_sycl(page):
    """A page without the section that needs DPC++, and that section."""
    section = re.search(r"^## A SYCL program\n.*?(?=^## |\Z)", page, re.M | re.S)
    return (page.replace(section[0], ""), section[0]) if section else (page, "")


def files(page):
    return {name: text for name, _, text in _BLOCK.findall(page) if name}


def commands(page):
    """Each command, with what it should print."""
    shown = "".join(text for _, language, text in _BLOCK.findall(page) if language == "console")
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", shown, re.M)


def _run(command, typed):
    """Starting Python is most of a small command's time, so spirvm's run here if they can."""
    if re.fullmatch(r"spirvm (?!exec|hunt)[^|>$\\]*", command):
        done = CliRunner().invoke(cli, shlex.split(command)[1:], typed, catch_exceptions=False)
        return done.output, done.exit_code
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-c", f"exec 2>&1; {command}"],
        input=typed,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PATH": path},
    )
    return done.stdout, done.returncode


def follow(page):
    """Follows a page from top to bottom in the current folder, and yields what differs."""
    for name, text in files(page).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    status = 0
    for command, shown in commands(page):
        typed = "".join(re.findall(r"^\(spirvm\) (.*\n)", shown, re.M))
        printed, status = (f"{status}\n", 0) if command == "echo $?" else _run(command, typed)
        if not doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS):
            yield f"$ {command}\nThe page shows:\n{shown}It printed:\n{printed}"
