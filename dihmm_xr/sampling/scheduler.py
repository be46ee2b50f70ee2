"""Feeding a Dask cluster with the animals' tasks until all are finished or failed."""

import math
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from dihmm_xr.errors import DihmmError
from dihmm_xr.sampling import blocks, tasks
from dihmm_xr.sampling.animal import AnimalFit, Step
from dihmm_xr.sampling.progress import Progress
from dihmm_xr.store.leases import Writer

_POLL_SECONDS = 0.5
_CHAINS_PER_THREAD = 2
"""Enough under way that no thread idles while one animal's chains wait to be judged."""


class FitStoppedError(DihmmError):
    """The disk or the cluster ended a fit. What was committed is kept."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}\nThe fit has stopped. The same command resumes it.")


class Scheduler:
    """Runs animals in the order given. Only small records pass through this process."""

    def __init__(
        self, client: Client, writer: Writer, fits: Sequence[AnimalFit], progress: Progress
    ) -> None:
        self._client, self._writer, self._progress = client, writer, progress
        self._setup = tasks.Setup(writer.files, writer.id, version("dihmm-xr"))
        self._waiting = deque(fits)
        self._rank = {fit: rank for rank, fit in enumerate(fits)}
        self._active: set[AnimalFit] = set()
        self._pending: dict[Future, tuple[AnimalFit, Step]] = {}
        self._done: SimpleQueue[Future] = SimpleQueue()
        self._threads, self._polled = 0, -math.inf

    def run(self) -> None:
        """Return when every animal is finished or failed."""
        try:
            self._check_workers()
            self._load_kernels()
            while self._waiting or self._active:
                admitted = self._admit()
                with suppress(Empty):
                    self._collect(self._done.get(timeout=0 if admitted else _POLL_SECONDS))
                self._poll()
        except OSError as error:
            raise FitStoppedError(f"The disk or the scheduler is out of reach: {error}.") from error
        finally:
            self._cancel(list(self._pending))

    def _check_workers(self) -> None:
        answers = self._client.run(tasks.check_worker, self._setup, on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, tasks.Failure):
                raise FitStoppedError(answer.message)
            if answer is not None and not isinstance(answer, OSError):  # else it has just left
                raise FitStoppedError(f"The worker {worker} cannot run dihmm-xr: {answer!r}.")

    def _load_kernels(self) -> None:
        """One worker goes first, so that on a cold cache the others find its compiled code."""
        future = self._submit(blocks.load_kernels, (), priority=1)
        while True:
            self._poll()
            with suppress(Empty):
                self._done.get(timeout=_POLL_SECONDS)
                break
        if isinstance(failure := _outcome(future), tasks.Failure):
            raise FitStoppedError(failure.message)
        self._progress.start_sampling()

    def _admit(self) -> bool:
        """Begin the next animal if there is room. One at a time, since it writes the trials."""
        chains = sum(len(fit.positions) for fit in self._active)
        has_room = len(self._active) < 2 or chains < _CHAINS_PER_THREAD * self._threads
        if not (self._waiting and has_room):
            return False
        fit = self._waiting.popleft()
        self._active.add(fit)
        self._continue(fit, fit.begin)
        return True

    def _collect(self, future: Future) -> None:
        if future not in self._pending:  # its animal has failed meanwhile
            return
        fit, step = self._pending.pop(future)
        result = _outcome(future)
        if isinstance(result, tasks.Failure):
            self._fail(fit, result)
        else:
            self._continue(fit, lambda: step.then(result))

    def _continue(self, fit: AnimalFit, next_steps: Callable[[], list[Step]]) -> None:
        try:
            steps = next_steps()
        except Exception as error:
            self._fail(fit, tasks.as_failure(error))
            return
        for step in steps:
            priority = step.urgency - self._rank[fit]
            self._pending[self._submit(step.task, step.arguments, priority)] = fit, step
        if fit.record.finished:
            self._retire(fit)

    def _submit(self, task: Callable[..., Any], arguments: tuple, priority: float) -> Future:
        future = self._client.submit(
            tasks.guarded,
            self._setup,
            task,
            *arguments,
            key=f"dihmm_{task.__name__}-{uuid.uuid4().hex}",
            priority=priority,
        )
        future.add_done_callback(self._done.put)
        return future

    def _fail(self, fit: AnimalFit, failure: tasks.Failure) -> None:
        if failure.stops_all:
            raise FitStoppedError(failure.message)
        self._cancel([future for future, (owner, _) in self._pending.items() if owner is fit])
        fit.fail(failure.message)
        self._retire(fit)

    def _retire(self, fit: AnimalFit) -> None:
        self._active.remove(fit)
        self._writer.release(fit.workspace.lease)
        self._progress.ended(fit)

    def _cancel(self, futures: list[Future]) -> None:
        for future in futures:
            del self._pending[future]
            future.release()

    def _poll(self) -> None:
        if time.monotonic() - self._polled < _POLL_SECONDS:
            return
        if self._client.status != "running":
            raise FitStoppedError("The connection to the Dask scheduler was lost.")
        self._threads = sum(self._client.nthreads().values())
        self._polled = time.monotonic()
        self._progress.show(self._threads)


def _outcome(future: Future) -> Any:
    """A finished task's result, or a Failure for whatever kept it from giving one."""
    try:
        return future.result()
    except KilledWorker:
        return tasks.Failure("Its task ended several workers in a row. They may lack memory.")
    except Exception as error:
        return tasks.Failure(f"The cluster could not run a task: {error!r}.", stops_all=True)
