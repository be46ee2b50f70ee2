"""Psychometric curves, the types of states, and the stages of learning."""

import numpy as np
import xarray as xr

from dihmm_xr.schema.states import CELL, STATES
from dihmm_xr.schema.variable import labelled


def why_no_types(trials: xr.Dataset) -> str | None:
    """The reason why these trials allow no types and stages, if there is one."""
    if "curve_features" not in trials:
        return "The task has no stimulus, so there are no psychometric curves, types or stages."
    if not _easy(trials).any():
        return "No stimulus counts as easy, so there are no types or stages."
    return None


def single_output[T: (xr.DataArray, xr.Dataset)](weights: T) -> T:
    """Drop the stored weights' room for several knots and outputs, of which the model uses one."""
    return weights.squeeze(["knot", "output"], drop=True)


def curves(weights: xr.DataArray, trials: xr.Dataset) -> xr.DataArray:
    """The probability of a right choice at each `stimulus`, from weights over `feature`."""
    design = trials["curve_features"].transpose("feature", "stimulus").astype(np.float32).compute()
    probability = xr.apply_ufunc(
        _probability,
        weights,
        design,
        input_core_dims=[["feature"], ["feature", "stimulus"]],
        output_core_dims=[["stimulus"]],
        dask="parallelized",
        output_dtypes=[np.float32],
    )
    return probability.drop_attrs(deep=False).assign_attrs(description=STATES["curve"].description)


def logistic(logit: np.ndarray) -> np.ndarray:
    """The sigmoid, by way of tanh, which cannot overflow and which NumPy vectorises."""
    return 0.5 + 0.5 * np.tanh(0.5 * logit)


def classify(states: xr.Dataset, trials: xr.Dataset, thresholds: tuple[float, float]) -> xr.Dataset:
    """Give `reward_rate`, `type` and `stage`, from the states' `curve_mean` and `share`."""
    curve = states["curve_mean"].isel(stimulus=_easy(trials))
    rate = curve.where(curve["stimulus"] > 0, 1 - curve).mean("stimulus", skipna=False)
    kind = (1 + sum(rate >= threshold for threshold in thresholds) + 0 * rate).astype(np.float32)
    stage = xr.ones_like(states["session"], dtype=np.int8)
    for level in (2, 3):
        majority = states["share"].where(kind == level, 0).sum("state") > 0.5 + 1e-9
        stage = stage.where(majority.cumsum("session") == 0, level)
    values = {"reward_rate": rate.data, "type": kind.data, "stage": stage.data}
    return labelled(STATES, values, {dim: rate[dim].values for dim in CELL})


def _easy(trials: xr.Dataset) -> np.ndarray:
    # A stimulus of 0 has no right answer.
    return trials["easy"].values & (trials["stimulus"].values != 0)


def _probability(weights: np.ndarray, design: np.ndarray) -> np.ndarray:
    return logistic(weights @ design)
