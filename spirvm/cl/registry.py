"""Each entry point is declared once, for Python and for C."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, NamedTuple

from spirvm.cl.kinds import Kind, handle
from spirvm.cl.results import STATUS, Result
from spirvm.runtime.errors import CLError
from spirvm.runtime.float_mode import DefaultFloatMode
from spirvm.runtime.objects.base import Object

# The modules of this package that declare entry points, info rows or extensions: the most used
# come first.
MODULES = (
    "contexts",
    "queues",
    "programs",
    "kernels",
    "buffers",
    "events",
    "transfers",
    "svm",
    "kernel_queries",
    "devices",
    "sub_devices",
    "images",
    "samplers",
    "image_transfers",
    "usm",
    "command_buffers",
    "mutable_dispatch",
    "semaphores",
    "device_addresses",
    "pipes",
    "device_queues",
)

# Each is told of every call from C: its name, its arguments, and its result or its error.
CALL_WATCHERS: list[Callable[[str, list[Any], Any], None]] = []


class Entry(NamedTuple):
    name: str
    function: Callable[..., Any]  # takes checked arguments
    python: Callable[..., Any]
    kinds: tuple[Kind, ...]
    result: Result
    public: bool = True
    names: tuple[str, ...] = ()  # of the parameters

    @property
    def arity(self) -> int:
        """How many arguments the C function has."""
        return sum(kind.words for kind in self.kinds) + self.result.words


ENTRIES: dict[str, Entry] = {}


def entry(
    *parameters: Kind | type[Object],
    returns: Result = STATUS,
    aliases: tuple[str, ...] = (),
    names: tuple[str, ...] = (),
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Declare the function under its own name, with a kind for each of its parameters.

    A class stands for a handle of that class. `aliases` are older names that only C sees.
    `names` are those of the parameters, if the function does not spell them out.
    """
    kinds = tuple(handle(kind) if isinstance(kind, type) else kind for kind in parameters)
    checks = [kind.check for kind in kinds]
    to_python = returns.to_python

    def declare(function: Callable[..., Any]) -> Callable[..., Any]:
        own = names or function.__code__.co_varnames[: len(kinds)]
        by_name = dict(zip(own, checks, strict=True))
        usage = f"The call is {function.__name__}({', '.join(own)})."

        @wraps(function)
        def python(*given: Any, **named: Any) -> Any:
            if len(given) > len(own) or (named and named.keys() - by_name.keys()):
                raise TypeError(f"too many arguments, or an unknown one. {usage}")
            values = []
            try:
                for name, check, value in zip(own, checks, given, strict=False):  # noqa: B007
                    values.append(check(value))
                for name in named:
                    named[name] = by_name[name](named[name])
            except CLError as error:
                refusal = CLError(error.code, f"{name}: {error.reason}")
                refusal.add_note(usage)
                raise refusal from None
            with DefaultFloatMode():
                result = function(*values, **named)
            return to_python(result) if to_python else result

        for name in (function.__name__, *aliases):
            ENTRIES[name] = Entry(name, function, python, kinds, returns, name not in aliases, own)
        return python

    return declare


def counted(noun: str, type: type[Object]) -> None:
    """Declare clRetain<noun> and clRelease<noun>."""

    def retain(value: Object) -> None:
        value.retain()

    def release(value: Object) -> None:
        value.release()

    for function, name in ((retain, f"clRetain{noun}"), (release, f"clRelease{noun}")):
        function.__name__ = function.__qualname__ = name
        entry(type)(function)


def find(name: str) -> Entry | None:
    """A public entry point, loading no more modules than it takes."""
    for module in MODULES:
        if name in ENTRIES:
            break
        import_module(f"spirvm.cl.{module}")
    found = ENTRIES.get(name)
    return found if found and found.public else None


def load_all() -> None:
    for module in MODULES:
        import_module(f"spirvm.cl.{module}")
