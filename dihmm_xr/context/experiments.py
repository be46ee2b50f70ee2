"""The experiments of Lloyd and Leslie (2013), each summed up as its figure shows it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dihmm_xr.context.simulation import simulate
from dihmm_xr.errors import InputError
from dihmm_xr.settings.settings import suggestion

type Block = dict[str, Any]
type Run = Callable[[Sequence[Block]], xr.Dataset]

BLOCK_TRIALS, RASTER_RUNS = 24, 50
DELAYS = (0, 1, 2, 5, 10, 20, 50, 100)
CRITERION, CRITERION_TRIALS, MOST_REVERSED_TRIALS = 10, 12, 300
SERIAL_BLOCKS, SERIAL_DELAY = 8, 10


def experiment(name: str, runs: int = 2000, seed: int = 0, **agent: float) -> xr.Dataset:
    """Run one of the paper's experiments. `dx.plot` draws the result.

    Parameters
    ----------
    name
        A key of `EXPERIMENTS`, such as `"spontaneous_recovery"`.
    runs
        Agents in each condition.
    seed
        It alone fixes the result.
    **agent
        One value each of `jump_probability`, `concentration`, `reward_scale` and `lapse`.

    Returns
    -------
    xarray.Dataset
        Shares of the runs, or trials to criterion, by condition.

    Examples
    --------
    >>> float(experiment("probability")["better_arm"].sel(condition="100:0", trial=50)) > 0.98
    True
    """
    check_experiment(name, agent)
    function, title = EXPERIMENTS[name]
    options: dict[str, Any] = {"runs": runs, "seed": seed, **agent}
    result = function(partial(simulate, **options))
    return result.drop_attrs().assign_attrs(analysis=f"context_{name}", title=title, **options)


def check_experiment(name: str, agent: Mapping[str, Any]) -> None:
    """Refuse an unknown name, and a grid."""
    if name not in EXPERIMENTS:
        raise InputError(f"There is no experiment {name!r}. {suggestion(name, EXPERIMENTS)}")
    if several := [key for key, value in agent.items() if np.ndim(value)]:
        raise InputError(f"An experiment takes one {several[0]}. A grid needs a schedule.")


def _block(trials: int, ratio: str, **rest: Any) -> Block:
    """From the arms' percentages, such as "75:25"."""
    return {"trials": trials, "probability": [int(p) / 100 for p in ratio.split(":")], **rest}


def _reversed(ratio: str) -> str:
    return ":".join(ratio.split(":")[::-1])


def _along[T: (xr.DataArray, xr.Dataset)](dim: str, parts: Mapping[Any, T]) -> T:
    kind = object if isinstance(next(iter(parts)), str) else None
    bare = [part.reset_coords(drop=True) for part in parts.values()]
    return xr.concat(bare, pd.Index(list(parts), dtype=kind, name=dim))


def _on_first_arm(runs: xr.Dataset) -> xr.DataArray:
    return (runs["action"] == 0).mean("run")


def _raster(runs: xr.Dataset) -> xr.DataArray:
    return runs["context"].isel(run=slice(RASTER_RUNS))


def _magnitude(run: Run) -> xr.Dataset:
    runs = {f"4:{less}": run([_block(50, "100:100", reward=[4, less])]) for less in (0, 2, 3)}
    shares = {name: _on_first_arm(each) for name, each in runs.items()}
    return _along("condition", shares).to_dataset(name="better_arm")


def _probability(run: Run) -> xr.Dataset:
    shares = {odds: _on_first_arm(run([_block(50, odds)])) for odds in ("100:0", "80:20", "60:40")}
    return _along("condition", shares).to_dataset(name="better_arm")


def _spontaneous_recovery(run: Run) -> xr.Dataset:
    def probe(delay: int) -> xr.Dataset:
        runs = run([_block(50, "100:0"), _block(50, "0:100"), _block(1, "0:0", delay=delay)])
        first_context, test = runs["context"].sel(trial=50, drop=True), runs.sel(trial=101)
        recalled = (test["acting_context"] == first_context).mean("run")
        return xr.Dataset({"old_arm": _on_first_arm(test), "old_context": recalled})

    return _along("delay", {delay: probe(delay) for delay in DELAYS})


def _partial_reinforcement(run: Run) -> xr.Dataset:
    def reverse(ratio: str) -> xr.Dataset:
        runs = run([_block(BLOCK_TRIALS, ratio), _block(BLOCK_TRIALS, _reversed(ratio))])
        return xr.Dataset({"old_arm": _on_first_arm(runs), "context": _raster(runs)})

    ratios = ("100:0", "100:50", "75:25", "67:33", "50:0")
    return _along("condition", {ratio: reverse(ratio) for ratio in ratios})


def _extinction(run: Run) -> xr.Dataset:
    shares = {
        ratio: _on_first_arm(run([_block(BLOCK_TRIALS, ratio), _block(BLOCK_TRIALS, "0:0")]))
        for ratio in ("100:0", "75:25", "67:33")
    }
    return _along("condition", shares).to_dataset(name="old_arm")


def _overtraining(run: Run) -> xr.Dataset:
    def reverse(reward: float, training: int) -> xr.Dataset:
        phases = (training, "100:0"), (MOST_REVERSED_TRIALS, "0:100")
        runs = run([_block(*phase, reward=reward) for phase in phases])
        needed = _trials_to_criterion(runs["action"].to_numpy()[:, training:] == 1)
        return xr.Dataset({"trials_to_criterion": ("run", needed)}, {"run": runs["run"].to_numpy()})

    def train(reward: float) -> xr.Dataset:
        return _along("training", {count: reverse(reward, count) for count in range(20, 161, 20)})

    return _along("reward", {reward: train(reward) for reward in (1.5, 0.75)})


def _trials_to_criterion(correct: np.ndarray) -> np.ndarray:
    """NaN for a run that never gets there."""
    so_far = np.pad(correct, [(0, 0), (1, 0)]).cumsum(axis=1, dtype=np.int16)
    met = so_far[:, CRITERION_TRIALS:] - so_far[:, :-CRITERION_TRIALS] >= CRITERION
    return np.where(met.any(axis=1), met.argmax(axis=1) + CRITERION_TRIALS, np.nan)


def _alternation(ratio: str, delay: int = 0) -> list[Block]:
    pair = [_block(BLOCK_TRIALS, each, delay=delay) for each in (ratio, _reversed(ratio))]
    return pair * (SERIAL_BLOCKS // 2)


def _serial_reversal(run: Run) -> xr.Dataset:
    def reverse(delay: int) -> xr.Dataset:
        runs = run(_alternation("100:0", delay))
        return xr.Dataset({"errors": (runs["reward"] == 0).mean("run"), "context": _raster(runs)})

    result = _along("delay", {delay: reverse(delay) for delay in (0, SERIAL_DELAY)})
    return result.assign_coords(reversal=(result["trial"] - 1) // BLOCK_TRIALS)


def _three_arms(run: Run) -> xr.Dataset:
    runs = run(_alternation("100:0:0"))
    action = runs["action"].to_numpy().reshape(-1, SERIAL_BLOCKS, BLOCK_TRIALS)[:, 1:]
    old = np.where(np.arange(1, SERIAL_BLOCKS) % 2, 0, 2)
    # Of the runs that tried the old arm in vain and then left it, those that went the right way.
    left = action != old[:, None]
    target = np.take_along_axis(action, left.argmax(axis=2)[..., None], axis=2)[..., 0]
    shifted = ~left[..., 0] & left.any(axis=2)
    with np.errstate(invalid="ignore"):
        direct = (shifted & (target == 2 - old)).sum(axis=0) / shifted.sum(axis=0)
    shares = {"chosen": (runs["action"] == runs["arm"]).mean("run"), "direct": ("switch", direct)}
    return xr.Dataset(shares, {"switch": np.arange(1, SERIAL_BLOCKS)}).reset_coords(drop=True)


EXPERIMENTS: dict[str, tuple[Callable[[Run], xr.Dataset], str]] = {
    "magnitude": (_magnitude, "The size of rewards (Fig. 2a)"),
    "probability": (_probability, "The probability of rewards (Fig. 2b)"),
    "spontaneous_recovery": (_spontaneous_recovery, "Spontaneous recovery (Fig. 3)"),
    "partial_reinforcement": (_partial_reinforcement, "Reversal of partial rewards (Fig. 4)"),
    "extinction": (_extinction, "Extinction after partial rewards (Fig. 5)"),
    "overtraining": (_overtraining, "Reversal after overtraining (Fig. 6)"),
    "serial_reversal": (_serial_reversal, "Serial reversal (Fig. 7)"),
    "three_arms": (_three_arms, "Three arms, of which B never pays (section 4.3)"),
}
"""By name, each experiment and its title."""
