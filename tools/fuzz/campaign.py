"""Runs numbered cases in child processes, and keeps a journal from which a run resumes."""

import gc
import multiprocessing
import random
import signal
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HANG_SECONDS = 20  # of processor time
FAILED = "FAILED"
_CASES_A_PROCESS = 5000

Families = Mapping[str, list[bytes]]


class Target(NamedTuple):
    seeds: Callable[[], Families]
    mutate: Callable[[bytes, random.Random], bytes]
    attempt: Callable[[bytes, random.Random], str]  # says how far it got, or raises a fault
    shares: Mapping[str, float] = {}  # of the cases, by family; 1 for each that is not named


@contextmanager
def watchdog() -> Iterator[None]:
    barks = []

    def bark(*_: object) -> None:
        barks.append(TimeoutError(f"no result in {HANG_SECONDS} s"))
        raise barks[0]

    before = signal.signal(signal.SIGVTALRM, bark)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    if barks:  # the command line made an exit status of it
        raise barks[0]


def case(target: Target, families: Families, number: int) -> tuple[str, bytes, random.Random]:
    """A small seed is likelier, since it costs less."""
    rng = random.Random(number)
    [family] = rng.choices([*families], [target.shares.get(name, 1) for name in families])
    [seed] = rng.choices(families[family], [1 / len(each) for each in families[family]])
    return family, target.mutate(seed, rng), rng


def outcomes(target: Target, families: Families, count: int) -> Iterator[str]:
    """In this process, as the tests want it: a failure is raised."""
    for number in range(count):
        _, data, rng = case(target, families, number)
        with watchdog():
            outcome = target.attempt(data, rng)
        yield outcome


class Campaign:
    """Its folder holds the seeds, the journal, and each failure's input and traceback."""

    def __init__(self, target: Target, folder: Path) -> None:
        self._target, self._folder, self._journal = target, folder, folder / "journal.tsv"
        if not self._journal.exists():
            for family, seeds in target.seeds().items():
                (folder / "seeds" / family).mkdir(parents=True, exist_ok=True)
                for number, seed in enumerate(seeds):
                    (folder / "seeds" / family / f"{number:04}").write_bytes(seed)
            self._journal.touch()
        self.families = {
            family.name: [path.read_bytes() for path in sorted(family.iterdir())]
            for family in sorted((folder / "seeds").iterdir())
        }

    def journal(self) -> dict[int, list[str]]:
        """By number, a case's family and outcome."""
        rows = (line.split("\t") for line in self._journal.read_text().splitlines())
        return {int(number): rest for number, *rest in rows}

    def _note(self, number: int, family: str, outcome: str) -> None:
        with self._journal.open("a") as file:
            file.write(f"{number}\t{family}\t{outcome}\n")

    def _fail(self, number: int, what: str, details: str = "") -> None:
        family, data, _ = case(self._target, self.families, number)
        (self._folder / f"{number}.input").write_bytes(data)
        (self._folder / f"{number}.txt").write_text(details or what, errors="backslashreplace")
        self._note(number, family, f"{FAILED} {what}")

    def _work(self, numbers: list[int]) -> None:
        gc.set_threshold(200_000)  # as the command line does
        for number in numbers:
            # The watchdog cannot bark inside a C call. This signal ends the process.
            signal.setitimer(signal.ITIMER_PROF, 3 * HANG_SECONDS)
            family, data, rng = case(self._target, self.families, number)
            try:
                with watchdog():
                    self._note(number, family, self._target.attempt(data, rng))
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                where = f"{Path(frame.filename).name}:{frame.lineno}"
                self._fail(number, f"{type(error).__name__} at {where}", traceback.format_exc())

    def _left(self, numbers: range) -> list[int]:
        """A case that failed in an earlier run is tried again."""
        done = self.journal()
        return [n for n in numbers if n not in done or done[n][1].startswith(FAILED)]

    def run(self, numbers: range) -> None:
        left = self._left(numbers)
        while batch := left[:_CASES_A_PROCESS]:
            before = self._journal.read_text().count("\n")
            child = multiprocessing.get_context("fork").Process(target=self._work, args=[batch])
            child.start()
            child.join()
            del left[: self._journal.read_text().count("\n") - before]
            if child.exitcode and left and left[0] in batch:
                self._fail(left.pop(0), f"with the status {child.exitcode}")
