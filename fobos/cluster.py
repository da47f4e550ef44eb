"""The connection to a Dask scheduler, which starts a job again if its worker dies."""

import functools
import hashlib
import itertools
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
_RECOUNT_S = 1


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._slots: list[str] | None = None
        self._counted, self._turns = 0.0, itertools.count()

    def threads(self) -> int:
        """Of all workers; at least 1."""
        return max(len(self._current_slots()), 1)

    def _current_slots(self) -> list[str]:
        """A worker's address for each of its threads. Workers may come and go."""
        if self._slots is None or time.monotonic() - self._counted > _RECOUNT_S:
            threads = self._client.nthreads()
            turns = sorted((turn, one) for one, count in threads.items() for turn in range(count))
            if self._slots is None or len(turns) != len(self._slots):
                waiting = "" if turns else "; waiting for `dask worker`"
                note(f"Worker threads at {self._address}: {len(turns)}{waiting}")
            self._slots, self._counted = [worker for _, worker in turns], time.monotonic()
        return self._slots

    @contextmanager
    def starter(self, job: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
        """Yields a function that starts the job on an item, and returns the future."""
        submit = functools.partial(self._client.submit, pure=False)
        # As a task, not scattered data: the scheduler can then make it again for a new worker.
        shared = submit(_itself, job)

        def start(item: Any) -> Any:
            # Left to itself, Dask would crowd all items on the worker that has the job.
            slots = self._current_slots()
            wish = {"workers": slots[next(self._turns) % len(slots)]} if slots else {}
            return submit(
                _run, _source_digest(), shared, item, **wish, allow_other_workers=bool(wish)
            )

        try:
            yield start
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
