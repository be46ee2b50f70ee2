"""What a bandit pays, trial by trial: from arrays, from blocks or from a TOML file."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, PositiveInt, ValidationError

from dihmm_xr.errors import InputError
from dihmm_xr.schema.context import SCHEDULE
from dihmm_xr.schema.variable import labelled
from dihmm_xr.settings.base import Section
from dihmm_xr.settings.context import REWARD

MAX_ARMS, MAX_CELLS = 1_000, 20_000_000


class _Block(Section):
    trials: PositiveInt
    probability: list[Annotated[float, Field(ge=0, le=1)]] = Field(min_length=2)
    reward: float | list[float] | None = None
    delay: NonNegativeFloat = 0


class _Blocks(Section):
    block: list[_Block] = Field(min_length=1)
    reward: float | list[float] = REWARD
    repeat: PositiveInt = 1


def schedule(
    blocks: Sequence[Mapping[str, Any]] | str | os.PathLike[str],
    *,
    reward: ArrayLike | None = None,
    repeat: int | None = None,
) -> xr.Dataset:
    """Lay blocks of trials out as a schedule.

    Parameters
    ----------
    blocks
        Each has `trials` and a `probability` for each arm; perhaps also a `reward`, for all arms
        or for each, and a `delay` before its first trial. Or a TOML file of `[[block]]` tables,
        which may set `reward` and `repeat` above them.
    reward
        For the blocks that name none: 4.
    repeat
        How often the whole list is run through: once.

    Returns
    -------
    xarray.Dataset
        `probability` and `reward_size` over (trial, arm), and `delay(trial)`.

    Examples
    --------
    >>> left, right = ({"trials": 24, "probability": p} for p in ([1, 0], [0, 1]))
    >>> schedule([left, right], repeat=4).sizes["trial"]
    192
    """
    values = _read(blocks) if isinstance(blocks, str | os.PathLike) else {"block": blocks}
    given = {"reward": np.asarray(reward).tolist(), "repeat": repeat}
    plan = _validated(values | {name: value for name, value in given.items() if value is not None})
    arms, lengths = len(plan.block[0].probability), [block.trials for block in plan.block]
    _check_size(sum(lengths) * plan.repeat, arms)
    sizes = [plan.reward if block.reward is None else block.reward for block in plan.block]
    for number, (block, size) in enumerate(zip(plan.block, sizes, strict=True), start=1):
        if len(block.probability) != arms or np.shape(size) not in ((), (arms,)):
            raise InputError(f"Block {number} must give its values for {arms} arms, as the first.")
    order = np.tile(np.arange(len(lengths)), plan.repeat)
    turn = np.repeat(np.arange(len(order)), np.take(lengths, order))
    return from_arrays(
        np.array([block.probability for block in plan.block])[order[turn]],
        np.array([np.broadcast_to(size, arms) for size in sizes])[order[turn]],
        np.array([block.delay for block in plan.block])[order[turn]] * np.diff(turn, prepend=-1),
    )


def as_schedule(given: Any, reward: ArrayLike | None, delay: ArrayLike | None) -> xr.Dataset:
    """Whatever `simulate` takes, as a checked schedule. `reward` and `delay` replace its own."""
    listed = isinstance(given, list | tuple) and given and isinstance(given[0], Mapping)
    if listed or isinstance(given, str | os.PathLike):
        given, reward = schedule(given, reward=reward), None
    own: Any = given if isinstance(given, xr.Dataset) else {"probability": given}
    if "probability" not in own:
        raise InputError("A schedule needs the variable `probability`, over (trial, arm).")
    return from_arrays(
        own["probability"],
        own.get("reward_size", REWARD) if reward is None else reward,
        own.get("delay", 0) if delay is None else delay,
    )


def from_arrays(probability: ArrayLike, reward: ArrayLike, delay: ArrayLike) -> xr.Dataset:
    """A schedule in which each delay begins a session."""
    probability = _numbers(probability, "probability")
    if probability.ndim != 2 or len(probability) < 1 or probability.shape[1] < 2:
        raise InputError(
            "probability needs a row for each trial and a column for each of two or more arms, "
            f"and has the shape {probability.shape}."
        )
    trials, arms = probability.shape
    _check_size(trials, arms)
    size, delay = _numbers(reward, "reward", (trials, arms)), _numbers(delay, "delay", (trials,))
    if probability.min() < 0 or probability.max() > 1:
        raise InputError("A probability must be from 0 to 1: write 80% as 0.8.")
    if delay.min() < 0:
        raise InputError("A delay cannot be negative.")
    coords = {
        "trial": np.arange(1, trials + 1),
        "arm": np.arange(arms),
        "session": ("trial", np.append(1, delay[1:] > 0).cumsum()),
    }
    values = {"probability": probability, "reward_size": size, "delay": delay}
    return labelled(SCHEDULE, values, coords)


def _numbers(values: Any, name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    if isinstance(values, xr.DataArray) and "trial" in values.dims:
        values = values.transpose("trial", ...)
        values = values.to_numpy()[:, None] if values.ndim < len(shape or ()) else values
    try:
        array = np.asarray(values, float)
        array = np.array(array if shape is None else np.broadcast_to(array, shape), order="C")
    except (TypeError, ValueError):
        fitting = "in rows of one length" if shape is None else f"that fit the shape {shape}"
        raise InputError(f"{name} must be numbers {fitting}.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is missing or infinite.")
    return array


def _check_size(trials: int, arms: int) -> None:
    if arms > MAX_ARMS or trials * arms > MAX_CELLS:
        raise InputError(
            f"The schedule has {trials:,} trials of {arms:,} arms. The limits are {MAX_ARMS:,} "
            f"arms, and {MAX_CELLS:,} for trials times arms."
        )


def _read(file: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(file).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the schedule in {file}: {error}") from None


def _validated(values: Mapping[str, Any]) -> _Blocks:
    try:
        return _Blocks.model_validate(values)
    except ValidationError as error:
        problems = [f"{_place(problem['loc'])}: {problem['msg']}" for problem in error.errors()]
        usage = "Each [[block]] has trials and probability, and may have reward and delay."
        lines = ["The schedule cannot be used:", *problems[:10]]
        raise InputError("\n  ".join(lines) + f"\n{usage}") from None


def _place(path: Sequence[str | int]) -> str:
    return " ".join(str(part + 1) if isinstance(part, int) else part for part in path[:3])
