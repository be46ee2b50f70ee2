"""How fast default fits converge, and whether seeds and samplers agree.

    uv run python pipelines/benchmark_convergence.py KS014.csv --seeds 0 1 2 --published STATES.csv
    uv run python pipelines/benchmark_convergence.py KS014.csv --plain --max-sweeps 150000
    uv run python pipelines/benchmark_convergence.py mice.parquet --draw 6 --draw-seed 2027

Each fit goes into a store of its own under --stores, so an interrupted run resumes.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.metrics import adjusted_rand_score

import dihmm_xr as dx
from dihmm_xr.store import open_store

MOST_TRIALS = 15_000


def draw_animals(data: str, count: int, seed: int) -> list[str]:
    animals = dx.split_animals(dx.read_trials(data))
    small = sorted(name for name, trials in animals if trials.sizes["trial"] < MOST_TRIALS)
    return np.random.default_rng(seed).choice(small, count, replace=False).tolist()


def figures(store: Path, name: str, published: pd.DataFrame | None) -> dict[str, object]:
    animal, record = dx.open_study(store)[name], open_store(store).records[name]
    diagnosis, seconds = dx.diagnose(animal).compute(), record.cpu_seconds
    largest: xr.DataArray = animal["sample_stats"]["largest_state"].compute()
    rate = diagnosis["ess"] / seconds
    row = {
        "animal": name,
        "trials": animal["trials"].sizes["trial"],
        **{key: getattr(record, key) for key in ("verdict", "sweeps", "rhat", "ess", "n_states")},
        "cpu_seconds": seconds,
        "worst": diagnosis["ess"].idxmin().item(),
        "worst_ess_per_s": rate.min().item(),
        "largest_ess_per_s": rate.sel(statistic="largest_state").item(),
        "largest_mean": largest.mean().item(),
        "largest_error": (largest.var() / diagnosis["ess"].sel(statistic="largest_state")).item()
        ** 0.5,
    }
    if published is not None:
        states = animal["states"]["trial_state"].to_numpy()
        row["rand_index"] = max(adjusted_rand_score(published[mode], states) for mode in published)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--animal", action="append", default=[])
    parser.add_argument("--draw", type=int, help=f"animals under {MOST_TRIALS:,} trials, at random")
    parser.add_argument("--draw-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--plain", action="store_true", help="Gibbs sweeps without moves")
    parser.add_argument("--max-sweeps", type=int, default=dx.Settings().sampler.max_sweeps)
    parser.add_argument("--published", help="the authors' states: columns first, second, third")
    parser.add_argument("--stores", type=Path, default=Path("stores/convergence"))
    options = parser.parse_args()
    names = (
        draw_animals(options.data, options.draw, options.draw_seed)
        if options.draw
        else options.animal
    )
    trials, rows = dx.read_trials(options.data, animals=names), []
    published = (
        pd.read_csv(options.published)[["first", "second", "third"]] if options.published else None
    )
    for seed in options.seeds:
        store = options.stores / f"{'plain' if options.plain else 'moves'}-{seed}.zarr"
        dx.fit(trials, store, seed=seed, moves=not options.plain, max_sweeps=options.max_sweeps)
        rows += [
            {"seed": seed} | figures(store, name, published) for name, _ in dx.split_animals(trials)
        ]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
