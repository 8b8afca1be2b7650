"""Takes jobs to results, by way of the results file and a pool, and groups what failed."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from typing import Any

from spirvm.diagnostics import Error, LimitReached, Unsupported
from spirvm.diagnostics.status import Status
from spirvm.verify.corpus.jobs import Job, Result, failure, files_of, is_reusable, key_of
from spirvm.verify.corpus.pools import Pool
from spirvm.verify.corpus.results import STATUSES, Journal

_TICK_SECONDS = 0.5
# What varies between failures of one cause: places, ids, names and counts.
_PARTICULARS = (
    (r"\S+\.(cl|clcpp|h|spv\w*)(:\d+)*: ", ""),
    (r"'\d+\[%[^']*\]'|%\w+", "%_"),
    (r"\b(in|kernel|function) '[^']*'", r"\1 '_'"),
    (r"(?<![\w.-])\d[\d,]*(?!\w|\.\d)", "N"),
)


def _outcome(future: Future[Result]) -> Result:
    try:
        return future.result()
    except CancelledError:
        raise Unsupported("the scheduler was lost; the same command goes on from here") from None
    except (Error, OSError):
        raise
    except Exception as error:
        if type(error).__name__ != "KilledWorker":
            reason = f"the cluster cannot run spirvm: {type(error).__name__}: {error}"
            raise Unsupported(reason) from None
        reason = "every worker that took it was lost"
        return failure(Status.LIMIT_REACHED, reason) | {"transient": True}


def sweep(
    jobs: Sequence[Job],
    pool: Pool,
    journal: Journal,
    tools: Sequence[object],
    tick: Callable[[], None],
) -> Iterator[Result]:
    """Each job's result as it comes, with its `name` and whether it was `resumed`."""
    running: dict[Future[Result], tuple[Job, str]] = {}

    def named(job: Job, result: Result) -> Result:
        return {"name": job.name, "seconds": 0, **result}

    def finished(most_left: int) -> Iterator[Result]:
        while len(running) > most_left:
            for future in wait(running, _TICK_SECONDS, FIRST_COMPLETED).done:
                job, key = running.pop(future)
                result = named(job, _outcome(future))
                is_transient = result.pop("transient", False)
                if not is_transient and result["exit_status"] != Status.INTERNAL_ERROR:
                    journal.keep(key, result)
                yield result | {"resumed": False}
            tick()

    for job in jobs:
        try:
            files = files_of(job)
        except (OSError, LimitReached) as error:
            unread = failure(Status.LIMIT_REACHED, str(error))
            if isinstance(error, OSError):
                unread = failure(Status.USAGE, f"{error.filename}: {error.strerror}")
            yield named(job, unread) | {"resumed": False}
            continue
        key = key_of(job, files, tools)
        if key in journal.known and is_reusable(job, files):
            yield journal.known[key] | {"name": job.name, "resumed": True}
        else:
            running[pool.submit(job, files)] = job, key
            yield from finished(pool.window - 1)
    yield from finished(0)


def groups(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Failures that read alike: the worst status first, and then the commonest."""
    names: dict[tuple[int, str], list[str]] = {}
    for result in results:
        if result["exit_status"]:
            summary = result["summary"]
            for pattern, replacement in _PARTICULARS:
                summary = re.sub(pattern, replacement, summary[:1000])
            names.setdefault((result["exit_status"], summary), []).append(result["name"])
    order = sorted(names, key=lambda key: (STATUSES.index(key[0]), -len(names[key]), key[1]))
    return [{"exit_status": key[0], "summary": key[1], "names": names[key]} for key in order]
