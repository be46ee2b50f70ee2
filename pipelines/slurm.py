"""Fit a cohort on a Slurm cluster, replacing each worker before its job's time limit.

    uv run --extra slurm python pipelines/slurm.py mice.parquet /shared/mice.zarr \
        --interface ib0 --queue cpu --jobs 16

Run it where it may stay for the whole fit, such as in a job of its own. If it is stopped, the same
command resumes. The store and the Python environment must be on a disk that the nodes share.
"""

import argparse
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from dask_jobqueue import SLURMCluster
from distributed import Client

import dihmm_xr as dx
from dihmm_xr.store import open_store
from dihmm_xr.study.fitting import has_failed

# Nothing needs the status pages that Dask otherwise serves to the whole network.
LOOPBACK_ONLY = "127.0.0.1:0"
RETIRE_AT, STAGGER = 0.9, 0.04  # shares of a job's time limit
GIGABYTES_PER_CORE = 1.5


def slurm_cluster(options: argparse.Namespace, keys: str) -> SLURMCluster:
    """A cluster whose workers retire before Slurm would kill them, each at a different time."""
    limit = timedelta(minutes=options.minutes).total_seconds()
    return SLURMCluster(
        queue=options.queue,
        account=options.account,
        cores=options.cores,
        processes=1,  # sweeps release the GIL, and a job with one worker ends when it retires
        memory=f"{GIGABYTES_PER_CORE * options.cores}GB",
        walltime=f"0:{round(limit)}",
        interface=options.interface,
        # Whoever reaches a scheduler can run code as you, so it takes a key made for this run.
        security=True,
        shared_temp_directory=keys,
        log_directory=str(options.logs),
        scheduler_options={"dashboard": False, "dashboard_address": LOOPBACK_ONLY},
        worker_extra_args=[
            *("--lifetime", f"{RETIRE_AT * limit:.0f}s"),
            *("--lifetime-stagger", f"{STAGGER * limit:.0f}s"),
            *("--no-dashboard", "--dashboard-address", LOOPBACK_ONLY),
        ],
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("store")
    parser.add_argument("--interface", required=True, help="the nodes' network, such as ib0")
    parser.add_argument("--config", help="settings, as a TOML file")
    parser.add_argument("--queue", help="the Slurm partition")
    parser.add_argument("--account")
    parser.add_argument("--jobs", type=int, default=8, help="the most jobs at a time")
    parser.add_argument("--cores", type=int, default=4, help="of each job")
    parser.add_argument("--minutes", type=float, default=60, help="each job's time limit")
    parser.add_argument("--logs", type=Path, default=Path("stores/slurm"), help="on a shared disk")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    settings = dx.Settings.load(options.config)
    trials = dx.read_trials(options.data, settings)  # bad data is refused before any job is queued
    options.logs.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(dir=options.logs.resolve()) as keys,
        slurm_cluster(options, keys) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum_jobs=options.jobs, maximum_jobs=options.jobs)
        study = dx.fit(trials, options.store, settings, client=client)
    print(f"Report: {study.report()}")
    sys.exit(any(map(has_failed, open_store(options.store).records.values())))


if __name__ == "__main__":
    main()
