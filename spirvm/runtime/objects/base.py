"""Reference counts, and how long an object lives."""

import sys
import threading
import weakref
from collections.abc import Callable

from spirvm.ir.interface import Parameter, Passing
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError
from spirvm.runtime.output import call_host

_counting = threading.RLock()


class Life:
    """Whoever needs an object holds its Life: the host, a child object or a pending command.

    Python's own counting then finds the moment of death, also for a host that never releases.
    """

    __slots__ = ("__weakref__", "finalizers", "parents")

    def __init__(self, parents: "list[Life | None]") -> None:
        self.parents = parents
        self.finalizers: list[Callable[[], object]] = []

    def __del__(self, too_late: Callable[[], bool] = sys.is_finalizing) -> None:
        while getattr(self, "finalizers", None) and not too_late():  # Ctrl-C may stop __init__
            call_host(self.finalizers.pop())


class Object:
    """Anything that C knows by a handle."""

    noun = "object"
    invalid = c.CL_INVALID_VALUE  # the code for a bad handle of this type
    handle = 0  # set when C first sees the object
    passed_as: tuple[Passing, ...] = ()  # the kinds of kernel parameter that take it
    _remains: "weakref.ref[Life]"

    def __init__(self, *parents: "Object | None") -> None:
        self.references = 1
        self._life: Life | None = Life([parent.life for parent in parents if parent])

    @property
    def life(self) -> Life | None:
        """None once the object is dead."""
        return self._life or self._remains()

    def as_argument(self, parameter: Parameter) -> object:
        """What the engine takes for it. Raises CLError if it does not suit the parameter."""
        return self

    def on_death(self, finalizer: Callable[[], object]) -> None:
        """The last to be added is the first to run."""
        if life := self.life:
            life.finalizers.append(finalizer)

    def retain(self) -> None:
        with _counting:
            self._life = self.life
            self.references += 1

    def release(self) -> None:
        with _counting:
            life = self._life
            if life is None:
                raise CLError(self.invalid, f"the {self.noun} has already been released")
            self.references -= 1
            if not self.references:
                self._remains = weakref.ref(life)
                self._life = None

    def __repr__(self) -> str:
        return f"<OpenCL {self.noun} at {id(self):#x}>"


Properties = list[int | Object]  # names and values in turn
