"""The debugger's commands, in gdb's words."""

import inspect

from spirvm.debug.commands import looking, moving, stopping
from spirvm.debug.console import Command, Console, Lines, command

_SECTIONS = {"Running": moving, "Stopping": stopping, "Looking": looking}


def _declared(module: object) -> list[Command]:
    return [each for each in vars(module).values() if isinstance(each, Command)]


@command("help", "[COMMAND]", "h")
def help_(console: Console, text: str) -> Lines:
    """List the commands, or explain one."""
    if text:
        found, _ = console.find(text)
        yield f"{found.name} {found.usage}".strip() + "".join(f", or {a}" for a in found.aliases)
        yield inspect.getdoc(found.run) or ""
        return
    sections = {title: _declared(module) for title, module in _SECTIONS.items()}
    for title, commands in (sections | {"Others": [help_, quit_]}).items():
        yield f"{title}:"
        yield from (f"  {each.name:<17} {each.summary}" for each in commands)


@command("quit", "", "q", "exit")
def quit_(console: Console, _: str) -> Lines:
    """Leave the debugger."""
    console.is_over = True
    return ()


COMMANDS = [*(each for module in _SECTIONS.values() for each in _declared(module)), help_, quit_]
