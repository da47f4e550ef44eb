"""The connection to a Dask scheduler, which starts a job again if its worker dies."""

import functools
import hashlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fobos.errors import FobosError, InputError
from fobos.optional import importing
from fobos.progress import note
from fobos.threads import as_job

with importing("cluster", "--scheduler"):
    import distributed

_CONNECT_S = 10
_RECOUNT_S = 5


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._threads, self._counted = -1, -float("inf")

    def threads(self) -> int:
        """Of all workers, which may come and go; at least 1."""
        if time.monotonic() - self._counted > _RECOUNT_S:
            before, self._threads = self._threads, sum(self._client.nthreads().values())
            self._counted = time.monotonic()
            if self._threads != before:
                waiting = "" if self._threads else "; waiting for `dask worker`"
                note(f"Worker threads at {self._address}: {self._threads}{waiting}")
        return max(self._threads, 1)

    @contextmanager
    def starter(self, job: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
        """Yields a function that starts the job on an item, and returns the future."""
        submit = functools.partial(self._client.submit, pure=False)
        # As a task, not scattered data: the scheduler can then make it again for a new worker.
        shared = submit(_itself, job)
        try:
            yield functools.partial(submit, _run, _source_digest(), shared)
        except distributed.KilledWorker:
            raise FobosError(
                f"workers of {self._address} died again and again on one job; see their logs, and "
                "give each thread 1 GB of memory"
            ) from None
        except (CancelledError, distributed.comm.CommClosedError):
            raise FobosError(f"lost the scheduler at {self._address}") from None


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address!r} is no address like tcp://HOST:8786: {error}") from None
    except OSError:
        raise InputError(f"no Dask scheduler answers at {address}") from None
    with client:
        yield Cluster(client, address)


def _itself(job: Any) -> Any:
    return job


def _run(source_digest: str, job: Callable[[Any], Any], item: Any) -> Any:
    # Another release might draw other traces, and nothing in the merged sums would show it.
    if source_digest != _source_digest():
        worker = distributed.get_worker().address
        raise InputError(f"the worker {worker} has another version of fobos; install this one")
    return as_job(job, item)


@functools.cache
def _source_digest() -> str:
    sources = sorted(path.read_text("utf-8") for path in Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256("".join(sources).encode()).hexdigest()
