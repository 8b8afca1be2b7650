"""Each entry point is declared once, for Python and for C."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, wraps
from importlib import import_module
from typing import Any, NamedTuple

from spirvm.cl.kinds import ParameterKind, handle
from spirvm.cl.results import STATUS, ResultKind
from spirvm.runtime.errors import CLError
from spirvm.runtime.float_mode import DefaultFloatMode
from spirvm.runtime.objects.base import Object

# The modules of this package that declare entry points: the most used come first.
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
    "sub_devices",
    "images",
    "samplers",
    "image_transfers",
    "usm",
    "command_buffers",
    "mutable_dispatch",
    "semaphores",
    "device_addresses",
    "global_variables",
    "pipes",
    "device_queues",
    "devices",
)
Function = Callable[..., Any]  # each has a signature of its own


class Entry(NamedTuple):
    name: str
    function: Function  # takes checked arguments
    kinds: tuple[ParameterKind, ...]
    result: ResultKind
    names: tuple[str, ...] = ()  # of the parameters
    aliases: tuple[str, ...] = ()

    @property
    def arity(self) -> int:
        """How many arguments the C function has."""
        return sum(kind.words for kind in self.kinds) + self.result.words


def entry_of(python: Function) -> Entry:
    found: Entry = vars(python)["entry"]
    return found


def entry(
    *parameters: ParameterKind | type[Object],
    returns: ResultKind = STATUS,
    aliases: tuple[str, ...] = (),
    names: tuple[str, ...] = (),
) -> Callable[[Function], Function]:
    """Declare the function under its own name, with a kind for each of its parameters.

    A class stands for a handle of that class. `aliases` are older names that only C sees.
    `names` are those of the parameters, if the function does not spell them out.
    """
    kinds = tuple(handle(kind) if isinstance(kind, type) else kind for kind in parameters)
    checks = [kind.check for kind in kinds]
    to_python = returns.to_python

    def declare(function: Function) -> Function:
        own = names or function.__code__.co_varnames[: len(kinds)]
        by_name = dict(zip(own, checks, strict=True))
        usage = f"The call is {function.__name__}({', '.join(own)})."

        @wraps(function)
        def python(*given: object, **named: object) -> object:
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

        vars(python)["entry"] = Entry(function.__name__, function, kinds, returns, own, aliases)
        return python

    return declare


def counted(noun: str, type: type[Object]) -> tuple[Function, Function]:
    """clRetain<noun> and clRelease<noun>."""

    def retain(value: Object) -> None:
        value.retain()

    def release(value: Object) -> None:
        value.release()

    for function, name in ((retain, f"clRetain{noun}"), (release, f"clRelease{noun}")):
        function.__name__ = function.__qualname__ = name
    return entry(type)(retain), entry(type)(release)


def _namespaces() -> Iterator[dict[str, Function]]:
    return (vars(import_module(f"spirvm.cl.{module}")) for module in MODULES)


def find(name: str) -> Function | None:
    """The Python form of an entry point, loading no more modules than it takes."""
    return next((names[name] for names in _namespaces() if name in names), None)


@cache
def entries() -> Mapping[str, Entry]:
    """All of them, under every name that C knows."""
    found = [entry_of(f) for names in _namespaces() for n, f in names.items() if n.startswith("cl")]
    return {name: each._replace(name=name) for each in found for name in (each.name, *each.aliases)}
