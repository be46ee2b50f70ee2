"""What a process costs, together with all that it starts."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

import psutil

SAMPLE_SECONDS = 0.01
# Finding a process's children reads every process of the machine, so it is done less often.
SAMPLES_A_SEARCH = 25


class Cost(NamedTuple):
    """CPU and wall seconds, and the peak of the processes' resident memory in megabytes."""

    cpu: float
    wall: float
    memory: float


def measure_command(words: Sequence[str], log: Path) -> Cost:
    """Run a program."""
    return _watch(lambda: os.posix_spawn(words[0], words, os.environ, file_actions=_to(log)), log)


def measure_call(function: Callable[[], object], log: Path) -> Cost:
    """Call a function in a copy of this process. Its memory is what it adds to such a copy's."""
    idle = _watch(partial(_fork, partial(time.sleep, 5 * SAMPLE_SECONDS), log), log)
    cost = _watch(partial(_fork, function, log), log)
    return cost._replace(memory=max(cost.memory - idle.memory, 0))


def _watch(start: Callable[[], int], log: Path) -> Cost:
    log.write_text("")
    began, root = time.perf_counter(), psutil.Process(start())
    tree, peak, samples = [root], 0, 0
    while not (ended := os.wait4(root.pid, os.WNOHANG))[0]:
        if (samples := samples + 1) % SAMPLES_A_SEARCH == 0:
            tree = [root, *root.children(recursive=True)]
        peak = max(peak, sum(map(_resident, tree)))
        time.sleep(SAMPLE_SECONDS)
    _, status, usage = ended
    if status:
        raise ChildProcessError(log.read_text())
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, peak / 1e6)


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.NoSuchProcess):
        return process.memory_info().rss
    return 0


def _to(log: Path) -> list[tuple]:
    return [(os.POSIX_SPAWN_OPEN, 1, log, os.O_WRONLY, 0), (os.POSIX_SPAWN_DUP2, 1, 2)]


def _fork(function: Callable[[], object], log: Path) -> int:
    sys.stdout.flush()
    return os.fork() or _run_and_exit(function, log)


def _run_and_exit(function: Callable[[], object], log: Path) -> NoReturn:
    sys.stdout = sys.stderr = log.open("w", buffering=1)
    try:
        function()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
