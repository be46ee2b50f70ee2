"""The stimuli that an animal met, among the levels of its study."""

import numpy as np
import xarray as xr


def seen_levels(trials: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The study's stimulus levels that this animal met, and the session in which each came."""
    levels, shown = trials["stimulus"].values, trials["trial_stimulus"].values
    known = np.isfinite(shown)
    if not known.any():
        return levels, np.ones(len(levels), int)
    seen, first = np.unique(nearest_level(levels, shown[known]), return_index=True)
    return levels[seen], trials["trial_session"].values[known][first]


def nearest_level(levels: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The position, among the study's levels, of each stimulus that was shown."""
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, shown)
