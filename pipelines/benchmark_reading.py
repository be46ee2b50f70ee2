"""Time `read_trials`, features included, on an IBL table and on ten times that table.

    python pipelines/benchmark_reading.py ibl_training.parquet

Without a file, a simulated table of about 900,000 trials stands in.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from dihmm_xr.trials import demo_cohort, read_trials


def repeated(table: pd.DataFrame, times: int) -> pd.DataFrame:
    """The same trials again, as other animals."""
    copies = [table.assign(subject=table["subject"] + f"_{copy}") for copy in range(times)]
    return pd.concat(copies, ignore_index=True)


def write_inputs(source: Path | None, folder: Path) -> list[Path]:
    table = pd.read_parquet(source) if source else repeated(demo_cohort(), 100)
    first = table[table["subject"] == table["subject"].iloc[0]]
    first.to_csv(folder / "one_animal.csv", index=False)
    table.to_parquet(folder / "study.parquet")
    table.to_csv(folder / "study.csv", index=False)
    repeated(table, 10).to_parquet(folder / "ten_studies.parquet")
    (folder / "sessions").mkdir()
    for number, (_, session) in enumerate(table.groupby(["subject", "session"])):
        session.to_csv(folder / "sessions" / f"{number}.csv", index=False)
    names = ("one_animal.csv", "study.parquet", "study.csv", "sessions", "ten_studies.parquet")
    return [folder / name for name in names]


def measure(path: Path) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    trials = read_trials(path).sizes["trial"]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return f"| {path.name} | {trials:,} | {wall:.2f} | {cpu:.2f} | {megabytes:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", type=Path, help="a Parquet file with IBL's columns")
    source = parser.parse_args().table
    print("| Input | Trials | Wall s | CPU s | Peak MB |\n| --- | --- | --- | --- | --- |")
    # Each step gets a new process, so that it starts cold and its peak memory is its own.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for path in pool.submit(write_inputs, source, Path(folder)).result():
            print(pool.submit(measure, path).result(), flush=True)


if __name__ == "__main__":
    main()
