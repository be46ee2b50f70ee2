"""The Dask cluster that a fit or an analysis runs on."""

import json
import logging
import os
import signal
import sys
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from importlib.machinery import ModuleSpec
from itertools import islice
from multiprocessing import resource_tracker
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread

import dask
from dask.system import cpu_count
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.utils import silence_logging_cmgr

from dihmm_xr.errors import DihmmError, InputError

LOOPBACK = "127.0.0.1"

_CONNECT_SECONDS = 30
_POLL_SECONDS = 2.0
_FIRST_LINE_SECONDS, _LINE_SECONDS = 5.0, 15.0
_TASKS_PER_THREAD = 2
_LOCAL_CONFIG = {
    # Chains wait for each other at every check, so an idle worker should take a queued block soon.
    "distributed.scheduler.work-stealing-interval": "100ms",
    # There is no dashboard to feed, and Dask's own monitoring would take CPU time from the chains.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "30s",
    "distributed.admin.tick.interval": "1s",
    "distributed.client.scheduler-info-interval": "30s",
    "distributed.scheduler.active-memory-manager.start": False,
}


def available_cpus() -> int:
    """The CPUs that this job may use: its affinity, its cgroup's quota and Slurm's allocation."""
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return min(cpu_count(), int(allocated)) if allocated.isdecimal() else cpu_count()


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    """Start single-threaded worker processes that listen on loopback only, and close them after."""
    with ExitStack() as stack:
        stack.enter_context(_environment_restored())
        stack.enter_context(_main_hidden())
        stack.enter_context(dask.config.set(_LOCAL_CONFIG))
        with _interrupts_deferred():
            # Dask's nannies give each worker one BLAS and OpenMP thread.
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """Connect to a running scheduler. Its loss is then one message, without Dask's tracebacks."""
    with silence_logging_cmgr(logging.CRITICAL):
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
        with client:
            yield client


def scheduler_address(file: Path) -> str:
    """The address in a scheduler's file. Dask itself would wait for ever on a wrong one."""
    if not file.is_file():
        raise InputError(f"There is no scheduler file {file}. Is the scheduler running?")
    try:
        return json.loads(file.read_bytes())["address"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is not a scheduler file of Dask.") from None


def map_tasks[Result](
    function: Callable[..., Result],
    tasks: Sequence[tuple],
    *,
    client: Client | None = None,
    workers: int | None = None,
    label: str = "tasks",
    progress: bool = True,
    warm_up: Callable[[], object] | None = None,
    done: Callable[[int, Result], object] | None = None,
) -> list[Result]:
    """Call `function(*task)` for each task, and return the results in the tasks' order.

    Parameters
    ----------
    function, tasks
        A function of a module, and the arguments of each call. The first exception ends the map.
    client
        A running Dask cluster. Without one, a local cluster is started and closed.
    workers
        Its size, by default the CPUs that this job may use. One worker is this process itself.
    label
        What the tasks are, for the lines of progress on standard error: "3 of 8 folds done".
    progress
        Whether to write those lines. Short work writes none.
    warm_up
        Run on one worker first, so that on a cold cache the others find its compiled code.
    done
        Called in this process with each task's index and result as it ends, to save it.
    """
    if workers is not None and (client is not None or workers < 1):
        raise InputError("Give a client or a number of workers from 1, and not both.")
    calls = [partial(function, *task) for task in tasks]  # Dask would search bare arguments.
    workers = min(workers or available_cpus(), len(calls))
    tally, results = _Tally(len(calls), label, progress), {}
    with tally.ticking(), ExitStack() as stack:
        if client is None and workers > 1:
            client = stack.enter_context(local_client(workers))
        ended = _run_here(calls) if client is None else _run_on(client, calls, warm_up)
        for index, result in stack.enter_context(closing(ended)):
            results[index] = result
            if done is not None:
                done(index, result)
            tally.add()
    return [results[index] for index in range(len(calls))]


class _Tally:
    """Plain lines that say how many tasks are done, no more often than a log can take."""

    def __init__(self, total: int, label: str, shown: bool) -> None:
        self._total, self._label, self._shown = total, label, shown
        self._began, self._count, self._due = time.monotonic(), 0, _FIRST_LINE_SECONDS

    @contextmanager
    def ticking(self) -> Iterator[None]:
        """Write the lines from a thread, so that they also come during one long task."""

        def tick() -> None:
            while not ended.wait(_POLL_SECONDS):
                self.show()

        ended = Event()
        Thread(target=tick, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def add(self) -> None:
        self._count += 1
        if self._count == self._total:
            self.show(is_last=True)

    def show(self, is_last: bool = False) -> None:
        elapsed = time.monotonic() - self._began
        if self._shown and elapsed >= (_FIRST_LINE_SECONDS if is_last else self._due):
            self._due = elapsed + _LINE_SECONDS
            clock = "[{}:{:02}]".format(*divmod(int(elapsed), 60))
            print(f"{clock} {self._count} of {self._total} {self._label} done", file=sys.stderr)


def _run_here[Result](calls: Sequence[Callable[[], Result]]) -> Generator[tuple[int, Result]]:
    return ((index, call()) for index, call in enumerate(calls))


def _run_on[Result](
    client: Client,
    calls: Sequence[Callable[[], Result]],
    warm_up: Callable[[], object] | None,
) -> Generator[tuple[int, Result]]:
    """Only a few tasks are on the cluster at once, so that it never holds all their arguments."""
    if warm_up is not None and calls:
        list(_run_on(client, [warm_up], None))
    waiting, pending, ended = enumerate(calls), dict[Future, int](), SimpleQueue[Future]()
    try:
        while True:
            room = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1) - len(pending)
            for index, call in islice(waiting, max(room, 0)):
                pending[_submit(client, call, ended)] = index
            if not pending:
                return
            with suppress(Empty):
                future = ended.get(timeout=_POLL_SECONDS)
                yield pending.pop(future), future.result()
    except KilledWorker:
        raise DihmmError("A task ended several workers in a row. They may lack memory.") from None
    finally:
        for future in pending:
            future.release()


def _submit(client: Client, call: Callable[[], object], ended: SimpleQueue[Future]) -> Future:
    # A task carries its own trials, which no other task shares.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
        future = client.submit(call, key=f"dihmm_task-{uuid.uuid4().hex}")
    future.add_done_callback(ended.put)
    return future


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Keep new workers from running the user's script again, so that it needs no guard.

    multiprocessing imports nothing for a main module whose spec is named `__main__`.
    """
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Nannies set the workers' thread limits in this process's own environment."""
    names = [
        *dask.config.get("distributed.nanny.pre-spawn-environ"),
        "DASK_INTERNAL_INHERIT_CONFIG",
    ]
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Processes started inside never get Ctrl-C, which a terminal sends to all of them at once.

    They inherit the signal mask. This process gets the signal on leaving, and closes them in order.
    """
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
