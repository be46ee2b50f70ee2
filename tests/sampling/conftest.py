import os
import signal
from contextlib import suppress

import pytest
from distributed import Client, LocalCluster

import dihmm_xr as dx
from tests.sampling import support


@pytest.fixture(scope="module")
def client():
    """Two workers inside the test's process, so that a test can patch what they run."""
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host=support.LOOPBACK,
            dashboard_address=f"{support.LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def store(tmp_path):
    return tmp_path / "mice.zarr"


@pytest.fixture
def fit(client, store):
    """`dx.fit` with a tiny budget, by default into `store`."""

    def fit(trials, location=store, **options):
        defaults = {"chains": 2, "max_sweeps": 40, "labels": 5, "moves": False}
        return dx.fit(trials, location, client=client, progress=False, **(defaults | options))

    return fit


@pytest.fixture
def start():
    """Start programs that are killed, with their children, when the test ends."""
    processes = []

    def start(*command, **options):
        processes.append(support.start(*command, **options))
        return processes[-1]

    yield start
    for process in processes:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
