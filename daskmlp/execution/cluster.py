"""A Dask cluster as a scheduler that outlasts its workers."""

from __future__ import annotations

import math
import pkgutil
import random
import shutil
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import dask
import distributed
import psutil
from dask.delayed import Delayed
from dask.typing import Key
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker

from daskmlp.execution.graphs import merged_graph
from daskmlp.execution.process import dask_setting
from daskmlp.execution.scheduler import Hints, Resources, Scheduler, T

# Dask gives up on a task after a few workers died under it. On spot instances that is bad
# luck, so we try again; a task that kills every worker it meets still fails in the end.
RETRIES_AFTER_DEATHS = 4
# Workers of a cluster that is starting arrive over a few seconds.
SETTLE_SECONDS = 2.0
QUESTION_SECONDS = 2.0
UNLIMITED_MEMORY = 4_000_000_000

# The state and in-memory data travel in the graph on purpose: unlike scattered data, they can be
# recomputed when a worker dies. Dask's advice to scatter does not apply.
_large_graphs = dask_setting("distributed.admin.large-graph-warning-threshold", "1 PB")


class Cluster(Scheduler):
    """Runs graphs through a ``distributed.Client``."""

    def __init__(self, client: Client, announce: Callable[[str | None], None]) -> None:
        self.client = client
        self._announce = announce
        self._kept: weakref.WeakValueDictionary[Key, Future] = weakref.WeakValueDictionary()
        # Fits that share a cluster should not all favour its first workers.
        self._first_slot = random.SystemRandom().randrange(1 << 16)
        if not self._threads():
            self._await_first_workers()
        self._check_versions()
        workers = list(self._workers().values())
        count = max(len(workers), self._declared_workers())
        self.resources = Resources(
            workers=count,
            threads=count * sum(worker["nthreads"] for worker in workers) // len(workers),
            memory_limit=min(worker["memory_limit"] or UNLIMITED_MEMORY for worker in workers),
            remote=True,
        )

    def stream(self, values: Sequence[Delayed], hints: Hints | None = None) -> Generator[Any]:
        futures = self._submit(values, hints)
        try:
            for future in futures:
                yield self._result(future)
                future.release()
        finally:
            for future in futures:
                future.release()

    def keep(
        self, values: Sequence[Delayed], hints: Hints | None = None, *, hot: bool = False
    ) -> list[Delayed]:
        futures = self._submit(values, hints)
        self._kept.update((future.key, future) for future in futures)
        return [Delayed(future.key, {future.key: future}) for future in futures]

    def wait(self, kept: Sequence[Delayed]) -> None:
        for handle in kept:
            self._finish(handle.dask[handle.key])

    def on_every_worker(self, function: Callable[[], T]) -> dict[str, T]:
        return self.client.run(function, on_error="ignore")

    def free_scratch_bytes(self) -> int:
        while not (answers := self.client.run(_scratch_disk, on_error="ignore")):
            self._await_first_workers()
        disks: dict[object, int] = dict(a for a in answers.values() if isinstance(a, tuple))
        if not disks:
            raise OSError(
                f"No worker can use its scratch folder ({next(iter(answers.values()))}). Check "
                "their local directory."
            )
        return sum(disks.values())

    def close(self) -> None:
        for future in list(self._kept.values()):
            future.release()

    def _submit(self, values: Sequence[Delayed], hints: Hints | None) -> list[Future]:
        preferred: dict[Hashable, list[str]] = defaultdict(list)
        if hints and (threads := self._threads()):
            slots = [
                a for i in range(max(threads.values())) for a in sorted(threads) if threads[a] > i
            ]
            for key, replica in hints.items():
                preferred[key] = [slots[(self._first_slot + replica) % len(slots)]]
        with _large_graphs, dask.annotate(workers=preferred.__getitem__, allow_other_workers=True):
            self._check_connection()
            return self.client.get(merged_graph(values), [v.key for v in values], sync=False)

    def _result(self, future: Future) -> Any:
        while True:
            self._finish(future)
            try:
                return future.result()
            except (KilledWorker, CancelledError):
                continue  # Lost again; `_finish` will say how.
            except OSError:
                self._threads()  # Raises the clearer error if it was the scheduler that went.
                raise

    def _finish(self, future: Future) -> None:
        """Wait until a future is in memory, through lost workers, or raise its error."""
        for _ in range(RETRIES_AFTER_DEATHS):
            self._await(future)
            if future.status == "finished":
                return
            error = future.exception()
            if not isinstance(error, KilledWorker):
                future.result()
            future.retry()
        raise RuntimeError(
            f"Workers keep dying under the task {future.key}. The usual cause is a lack of "
            "memory: give them more, or fewer threads each."
        ) from error

    def _await(self, future: Future) -> None:
        limit = parse_timedelta(dask.config.get("daskmlp.worker-timeout", None))
        alone_since = None
        while future.status not in ("finished", "error"):
            try:
                distributed.wait([future], timeout=1)
            except CancelledError as error:
                self._threads()
                raise ConnectionError(f"The Dask scheduler dropped the work: {error}") from error
            except TimeoutError:
                if self._threads():
                    if alone_since is not None:
                        self._announce(None)
                    alone_since = None
                elif alone_since is None:
                    alone_since = time.monotonic()
                    self._announce("waiting for a worker")
                elif limit is not None and time.monotonic() - alone_since > limit:
                    raise TimeoutError(
                        f"The cluster has had no worker for {limit:g} s. Start one, or raise "
                        "the setting daskmlp.worker-timeout."
                    ) from None
        if alone_since is not None:
            self._announce(None)

    def _await_first_workers(self) -> None:
        # An adaptive cluster starts workers only once there is a task for them.
        demand = self.client.submit(int, pure=False)
        self._await(demand)
        seen = 0
        while not self._declared_workers() and (count := len(self._threads())) > seen:
            seen = count
            time.sleep(SETTLE_SECONDS)

    def _declared_workers(self) -> int:
        """Return the size that the cluster is meant to reach, or 0 if nobody has said."""
        cluster = self.client.cluster
        most = getattr(getattr(cluster, "_adaptive", None), "maximum", None)
        return int(
            dask.config.get("daskmlp.expected-workers", None)
            or (most if most != float("inf") else None)
            or len(getattr(cluster, "worker_spec", ()))
            or getattr(cluster, "n_workers", 0)
        )

    def _check_versions(self) -> None:
        # `Client.get_versions` reads what was installed, once, and not the code that is imported.
        # Only the standard library is sent, since a worker may be unable to import us.
        question = (pkgutil.resolve_name, "daskmlp:__version__")
        ours, theirs = question[0](question[1]), self.client.run(*question, on_error="return")
        try:  # The scheduler unpickles our graphs.
            theirs["the scheduler"] = self.client.run_on_scheduler(*question)
        except ImportError as error:
            theirs["the scheduler"] = error
        problems = [
            f"{address} has {'no daskmlp' if isinstance(found, ImportError) else found}"
            for address, found in theirs.items()
            if isinstance(found, ImportError | str) and found != ours
        ]
        if problems:
            raise ImportError(
                f"The cluster needs daskmlp {ours}, but {'; '.join(problems)}. "
                "Install the same version there."
            )

    def _workers(self) -> dict[str, dict[str, Any]]:
        """Describe the workers, once there is at least one."""
        while not (workers := self._ask("identity", n_workers=-1)["workers"]):
            self._await_first_workers()
        return workers

    def _threads(self) -> dict[str, int]:
        return self._ask("ncores")

    def _ask(self, question: str, **arguments: object) -> Any:
        self._check_connection()
        patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        call = getattr(self.client.scheduler, question)
        # In short tries: Dask would knock on a dead scheduler's door for all of that time.
        for _ in range(math.ceil(patience / QUESTION_SECONDS)):
            self._check_connection()
            with suppress(OSError):
                return self.client.sync(call, callback_timeout=QUESTION_SECONDS, **arguments)
        raise _lost_scheduler()

    def _check_connection(self) -> None:
        if self.client.status != "running":
            raise _lost_scheduler()


def _lost_scheduler() -> ConnectionError:
    return ConnectionError(
        "The connection to the Dask scheduler was lost. Connect a new Client and run the fit "
        "again; with a checkpoint it resumes where it was."
    )


def _scratch_disk(dask_worker: distributed.Worker) -> tuple[tuple[int, int], int] | str:
    """Return what tells a worker's disk from others, and its free bytes; or what went wrong."""
    try:
        usage = shutil.disk_usage(dask_worker.local_directory)
    except Exception as error:  # A worker that raises cannot be told from one that has gone.
        return str(error)
    # Pods on one node have their own addresses, but share its boot time and its disk.
    return (round(psutil.boot_time()), usage.total), usage.free
