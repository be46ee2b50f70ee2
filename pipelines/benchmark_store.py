"""How quickly a store of many animals opens, and gives one animal's session and state.

    python pipelines/benchmark_store.py
    python pipelines/benchmark_store.py --like stores/mice.zarr --animals 66 --whole

The large store is made from a few fits: each of its animals has a record of its own, and links to
the arrays of one of those. Opening reads only records, and a slice reads only one animal's arrays,
so both do the work that they would on as many separate fits. The files are in the system's cache.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Annotated

import typer

import dihmm_xr as dx
from dihmm_xr.store import Store, create_store, layout, open_store
from dihmm_xr.trials import demo_cohort

REPEATS = 5


def multiply(source: Store, path: Path, count: int) -> list[str]:
    """Make a store of `count` animals that share the arrays of the source's finished ones."""
    target = create_store(path, source.attributes)
    names = [f"mouse{number:05}" for number in range(count)]
    fits = [record for record in source.records.values() if record.finished]
    for name, record in zip(names, cycle(fits)):
        target.files.write_group(layout.home(name), replace(record, name=name).attributes())
        home = Path(source.location, layout.home(source.parts[record.name]))
        for group in record.groups:
            (path / layout.home(name) / group).symlink_to(home / group, target_is_directory=True)
    return names


def measure(task: str, *runs: Callable[[], object]) -> None:
    """Print the time of the first run, and the median of all if there are several."""
    walls, cpus = [], []
    for run in runs:
        wall, cpu = time.perf_counter(), time.process_time()
        run()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    median = f"  median {statistics.median(walls):.3f} s" if len(runs) > 1 else ""
    print(f"{task:<34} {walls[0]:7.3f} s ({cpus[0]:.3f} CPU s){median}", flush=True)


def main(
    animals: int = 1340,
    like: Annotated[Path | None, typer.Option(help="Take the fits from this store.")] = None,
    whole: Annotated[bool, typer.Option(help="Also time population, export and report.")] = False,
) -> None:
    """Build the store in a temporary folder, and time its uses."""
    with tempfile.TemporaryDirectory() as name:
        folder, open_study = Path(name), dx.open_study
        if like is None:
            like = folder / "few.zarr"
            dx.fit(demo_cohort(), like, max_sweeps=200, moves=False, progress=False)
        path = folder / "many.zarr"
        names = multiply(open_store(like), path, animals)
        measure(f"Open {animals:,} animals", *[lambda: open_study(path)] * REPEATS)
        study = open_study(path)
        slices = [
            lambda animal=animal: study.sel(animal=animal, session=1, state=1).compute()
            for animal in names[:: max(animals // REPEATS, 1)]
        ]
        measure("Compute a session and state", *slices)
        measure("Print the study", lambda: repr(study))
        if whole:
            measure("Population, first use", lambda: open_study(path).population)
            measure("Population, cached", lambda: open_study(path).population)
            measure("Export", lambda: study.export(folder / "tables"))
            measure("Report", lambda: study.report(folder / "report.html"))
            size, trials = (folder / "report.html").stat().st_size, study.summary["n_trials"].sum()
            print(f"The report of {trials:,} trials takes {size / 1e6:.1f} MB.")


if __name__ == "__main__":
    typer.run(main)
