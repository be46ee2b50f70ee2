"""The CPU time of one sweep, and its ratio to the authors' sampler.

    uv run python pipelines/benchmark_sweep.py KS014.csv [--yardstick yardstick.py] [--extensions]

The yardstick estimates the authors' time for a sweep of KS014 on this machine. It is run beside
each timing, since a machine's speed drifts. Run this on an idle machine.
"""

import argparse
import re
import subprocess
import sys
import time
from statistics import median
from typing import Any

import numpy as np
import xarray as xr

import dihmm_xr as dx
from dihmm_xr.sampling.chain import Chain, compile_kernels
from dihmm_xr.settings.model import ModelSettings

WARM_UP, TIMED = 500, 1000
EXTENSIONS: dict[str, dict[str, Any]] = {
    "a knot every 100": {"knot_spacing": 100},
    "learned drift": {"learn_drift": True},
    "three choices": {"no_response": "choice"},
    "reaction times": {"reaction_times": True},
    "extended": {"preset": "extended"},
}


def read(options: argparse.Namespace, **changes: Any) -> tuple[xr.Dataset, ModelSettings]:
    settings = dx.Settings.load(**changes)
    animals = dict(dx.split_animals(dx.read_trials(options.data, settings)))
    return animals[options.animal or next(iter(animals))], settings.model


def seconds_a_sweep(trials: xr.Dataset, model: ModelSettings, moves: bool, seed: int) -> float:
    chain = Chain.start(trials, model, np.random.default_rng(seed), seed, moves)
    chain.advance(1, WARM_UP)
    began = time.process_time()
    chain.advance(TIMED, 1)
    return (time.process_time() - began) / TIMED


def authors_seconds(yardstick: str) -> float:
    printed = subprocess.check_output([sys.executable, yardstick], text=True)
    return float(re.findall(r"([\d.]+) CPU s", printed)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--animal", help="by default the first")
    parser.add_argument("--yardstick")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--extensions", action="store_true", help="time those models too")
    options = parser.parse_args()
    trials, model = read(options)
    others = {name: read(options, **EXTENSIONS[name]) for name in EXTENSIONS if options.extensions}
    compile_kernels()
    rows = []
    for seed in range(options.repeats):
        plain = seconds_a_sweep(trials, model, False, seed)
        authors = authors_seconds(options.yardstick) if options.yardstick else np.nan
        moving = seconds_a_sweep(trials, model, True, seed)
        ratios = [seconds_a_sweep(*other, True, seed) / moving for other in others.values()]
        rows.append((plain * 1e3, moving * 1e3, authors, authors / plain, *ratios))
    print(f"{trials.sizes['trial']:,} trials; median (range) over {options.repeats} chains")
    names = ["plain sweep, ms", "with moves, ms", "the authors' sweep, s", "plain speed-up"]
    names += [f"{name}, times" for name in others]
    for name, values in zip(names, zip(*rows, strict=True), strict=True):
        print(f"{name:24} {median(values):.4g} ({min(values):.4g} to {max(values):.4g})")


if __name__ == "__main__":
    main()
