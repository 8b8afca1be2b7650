"""Where jobs run: on this machine's cores, or on a Dask cluster."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from spirvm import __version__
from spirvm.diagnostics import Unsupported
from spirvm.diagnostics.text import printable
from spirvm.host.errors import BadInput
from spirvm.ir.producers.table import VARIABLE as MADE_BY
from spirvm.verify.corpus.isolation import Children, Parcel, run_parcel
from spirvm.verify.corpus.jobs import Job, Result

_CONNECT_SECONDS = 10


class Pool(NamedTuple):
    submit: Callable[[Job, dict[str, bytes]], Future[Result]]
    window: int  # the most jobs to have submitted and unfinished


@contextmanager
def local(count: int) -> Iterator[Pool]:
    children = Children()
    with ThreadPoolExecutor(count) as threads:
        try:
            yield Pool(lambda job, _: threads.submit(children.run, job), 2 * count)
        finally:
            children.close()


@contextmanager
def cluster(address: str, remark: Callable[[str], None]) -> Iterator[Pool]:
    """Dask itself gives a lost worker's jobs to another."""
    try:
        from distributed import Client
    except ImportError:
        raise Unsupported("--scheduler needs Dask: pip install 'spirvm[dask]'") from None
    if not address.rpartition("://")[2].partition(":")[0].strip():
        # Given no host, Dask would pick a scheduler from its configuration, or start one.
        raise BadInput("--scheduler needs an address, such as tcp://HOST:8786")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # errors reach us as exceptions
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        reason = f"cannot reach a Dask scheduler at {printable(address)}: {printable(str(error))}"
        raise BadInput(reason) from None
    with client:
        if not (threads := sum(client.nthreads().values())):
            remark("spirvm: the scheduler has no workers yet; waiting for one")
        executor, folder = client.get_executor(pure=False), os.getcwd()

        def submit(job: Job, files: dict[str, bytes]) -> Future[Result]:
            future: Future[Result]
            parcel = Parcel(__version__, folder, files, os.environ.get(MADE_BY, ""))
            future = executor.submit(run_parcel, job, parcel)
            return future

        yield Pool(submit, max(256, 4 * threads))
