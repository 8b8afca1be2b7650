"""A debugger on a source, in this process."""

import numpy as np

from spirvm.debug.commands import COMMANDS
from spirvm.debug.console import Console
from spirvm.debug.session import Session
from spirvm.host.launch import LaunchSpec
from spirvm.host.program import make_options


class Debugger:
    """Calling it runs commands, and gives the text of the last."""

    def __init__(self, module, *arguments, items=4, group=None, kernel="k", **options):
        sizes = ((items,), (group or items,), None)
        self.launch = LaunchSpec(module, kernel, arguments, *sizes, make_options(**options))
        self.session, self.lines = Session(self.launch, self.launch.build()), []
        self.console = Console(self.session, COMMANDS, self.lines.append, self._printed)

    def _printed(self, printed):
        self.lines.append(printed.decode().removesuffix("\n"))

    def __call__(self, *commands):
        for command in commands:
            self.lines.clear()
            self.console.execute(command)
        return "\n".join(self.lines)

    def value(self, expression):
        return self(f"print {expression}").partition(" = ")[2]

    @property
    def line(self):
        return self.session.point().stack[self.session.frame].site.line

    @property
    def item(self):
        return self.session.item.number

    def lines_of(self, command, count):
        return [(self(command), self.line)[1] for _ in range(count)]


def ints(count):
    return np.zeros(count, np.int32)
