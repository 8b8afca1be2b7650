"""A context: the devices that share objects, and where their findings are reported."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from spirvm.diagnostics import Finding
from spirvm.diagnostics.errors import incomplete_text
from spirvm.diagnostics.findings import in_context
from spirvm.diagnostics.policy import Allowance, covering
from spirvm.memory.kept_addresses import KeptAddresses
from spirvm.memory.storage import Storage
from spirvm.runtime import constants as c
from spirvm.runtime import tally
from spirvm.runtime.call_sites import current_test
from spirvm.runtime.commands.scheduler import Scheduler
from spirvm.runtime.commands.tasks import Task
from spirvm.runtime.errors import CLError
from spirvm.runtime.objects.base import Object, Properties
from spirvm.runtime.objects.device import Device
from spirvm.runtime.objects.svm import SharedMemory
from spirvm.runtime.output import call_host, to_stderr
from spirvm.runtime.reporting import announce, note_allowed

# Under `spirvm exec` a process's contexts share these, since some hosts make one for each task.
_causes: set[Hashable] = set()
_launches: Counter[str] = Counter()


def in_test(finding: Finding) -> Finding:
    return in_context(finding, finding.context._replace(test=current_test()))


def _say(notify: Callable[[str], object] | None, text: str) -> None:
    to_stderr(text)
    if notify:
        call_host(notify, text)


class Context(Object):
    noun = "context"
    invalid = c.CL_INVALID_CONTEXT
    made_by = ""  # a saved launch's --made-by, for the modules that are loaded here

    def __init__(
        self,
        devices: Sequence[Device],
        properties: Properties,
        notify: Callable[[str], object] | None,
    ) -> None:
        super().__init__(*devices)
        self.devices = list(dict.fromkeys(devices))
        self.platform = devices[0].platform
        self.properties, self.notify = list(properties), notify
        self.scheduler = Scheduler(partial(_say, notify))
        self.svm = SharedMemory(self.platform)
        self.on_death(self.svm.close)
        self.kept_addresses: Mapping[int, KeptAddresses] = defaultdict(KeptAddresses)
        self.queues: set[int] = set()  # the numbers of the live ones
        self.queue_numbers = count(1)
        self.mapped: WeakKeyDictionary[Storage, list[Any]] = WeakKeyDictionary()
        self.discarded: WeakKeyDictionary[Storage, str] | None = None  # by which migration
        self.watches_host = self.has_coarse_svm = False  # for `host-write`
        self.uses_host_memory = False  # whether an object has had CL_MEM_USE_HOST_PTR
        self.unset_events: WeakSet[Task] = WeakSet()  # user events
        self.device_queues: list[Any] = []
        self.default_queues: dict[Device, Any] = {}
        self._causes = _causes if tally.PATH else set()
        self._told: set[Hashable] = set()  # the causes that `notify` has heard
        self.launches = _launches if tally.PATH else Counter()  # so far, by the kernel's name
        self._lock = threading.RLock()

    def require_device(self, device: Device) -> None:
        if not device.is_within(self.devices):
            raise CLError(c.CL_INVALID_DEVICE, "the device is not one of the context's")

    def say(self, text: str) -> None:
        _say(self.notify, text)

    def is_new(self, cause: Hashable) -> bool:
        with self._lock:
            known = cause in self._causes
            self._causes.add(cause)
        return not known

    def report(
        self, finding: Finding, origin: Hashable, add_context: Callable[[Finding], Finding]
    ) -> None:
        """Tell of each cause once. `origin` keeps apart the kernels of different modules."""
        cause = origin, finding.kernel, finding.cause
        with self._lock:
            is_new, is_told = self.is_new(cause), cause in self._told
            self._told.add(cause)
        if is_new:
            announce(add_context(finding), self.notify, is_shown=False)
        elif self.notify and not is_told:
            announce(finding, self.notify, is_shown=True)

    def note_allowed(self, findings: Iterable[Finding], rules: frozenset[Allowance]) -> None:
        for finding in findings if tally.PATH else ():
            if self.is_new(("allowed", covering(finding, rules), finding.kernel, finding.cause)):
                note_allowed(finding, rules)

    def has_reported(self, finding: Finding, origin: Hashable) -> bool:
        return (origin, finding.kernel, finding.cause) in self._causes

    def give_up(self, what: str) -> None:
        """Say, once, that a cap or a search left something unchecked."""
        if self.is_new(("incomplete", what)):
            tally.send(tally.GaveUp(what))
            self.say(f"spirvm: warning: {incomplete_text(what)}")


class Member(Object):
    """An object that belongs to a context."""

    def __init__(self, context: Context, *parents: Object | None) -> None:
        super().__init__(context, *parents)
        self.context = context

    def require_peers(self, others: Iterable["Member"]) -> None:
        for other in others:
            if other.context is not self.context:
                raise CLError(
                    c.CL_INVALID_CONTEXT,
                    f"the {self.noun} and the {other.noun} belong to different contexts",
                )
