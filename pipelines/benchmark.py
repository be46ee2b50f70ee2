"""Time every feature, from Python and from the command line, on Linux or macOS.

    uv run python pipelines/benchmark.py
    uv run python pipelines/benchmark.py export report --route python --size usual --size animals

Each runs on a small simulated study, and on one ten times as large in each dimension that its cost
depends on. A command is the same call after a start, so it gets only the first larger size, unless
--size names others. Inputs, fits and measurements stay in --home: a run with filters makes nothing
twice, and updates its own cells of the table. docs/performance.md says what each row does.
"""

import os

# Threads that wait for work would count as CPU time. NumPy reads these when it is imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import gc
import importlib
import json
import pkgutil
import sys
from collections.abc import Iterator
from dataclasses import asdict, astuple
from functools import partial
from itertools import product
from pathlib import Path

from benchmarking.features import FEATURES
from benchmarking.inputs import Inputs, Size
from benchmarking.meter import Cost, measure_call, measure_command
from benchmarking.table import COMMAND, ROUTES, SIZES, USUAL, Cell, markdown

import dihmm_xr
from dihmm_xr.sampling.blocks import load_kernels

DIHMM = str(Path(sys.executable).with_name("dihmm"))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("features", nargs="*", choices=list(FEATURES), help="by default all")
    parser.add_argument("--route", action="append", choices=ROUTES, help="by default both")
    parser.add_argument("--size", action="append", choices=SIZES, help="by default all")
    parser.add_argument("--home", type=Path, default=Path("stores", "benchmark"))
    parser.add_argument("--missing", action="store_true", help="skip the cells that --home has")
    parser.add_argument("--no-wall", action="store_true", help="for a machine that is shared")
    for name, value in asdict(Size()).items():
        parser.add_argument(f"--{name}", type=int, default=value, help=f"usually {value}")
    return parser.parse_args()


def cells(options: argparse.Namespace) -> Iterator[Cell]:
    chosen = options.features or FEATURES, options.route or ROUTES, options.size or SIZES
    for name, route, size in product(*chosen):
        sizes = (USUAL, *FEATURES[name].grows_with)
        if route == COMMAND and not options.size:
            sizes = sizes[:2]
        if size in sizes and (FEATURES[name].command or route != COMMAND):
            yield name, route, size


def load_everything() -> None:
    """Calls then start as in a notebook that has been at work, and show the work alone."""
    for module in pkgutil.walk_packages(dihmm_xr.__path__, "dihmm_xr."):
        importlib.import_module(module.name)
    load_kernels()
    gc.freeze()  # Otherwise each copy of this process would copy all its objects to collect them.


def measure(name: str, route: str, given: Inputs) -> Cost:
    feature, log = FEATURES[name], given.folder / "log.txt"
    given.make(*feature.needs)
    if route == COMMAND:
        cost = measure_command([DIHMM, *feature.arguments(given)], log)
    else:
        cost = measure_call(partial(feature.call, given), log)
    if name == "fit" and not given.store.exists():
        given.out.rename(given.store)
    return cost


def main() -> None:
    options = parse()
    home, usual = options.home.resolve(), Size(*(getattr(options, name) for name in asdict(Size())))
    record = home / f"costs-{'-'.join(map(str, astuple(usual)))}.json"
    rows = json.loads(record.read_text()) if record.exists() else []
    costs = {tuple(cell): Cost(*cost) for cell, cost in rows}
    if wanted := [cell for cell in cells(options) if not (options.missing and cell in costs)]:
        load_everything()
    for name in {name for name, _, _ in wanted if FEATURES[name].compiles}:
        measure(name, ROUTES[0], Inputs(usual, home))
    for number, (name, route, size) in enumerate(wanted, start=1):
        given = Inputs(usual if size == USUAL else usual.larger(size), home)
        cost = costs[name, route, size] = measure(name, route, given)
        record.write_text(json.dumps(list(costs.items())))
        done = f"{name}, {route}, {size}: {cost.cpu:.2f} CPU s, {cost.memory:,.0f} MB"
        print(f"[{number}/{len(wanted)}] {done}", file=sys.stderr)
    print(markdown(costs, wall=not options.no_wall))


if __name__ == "__main__":
    main()
