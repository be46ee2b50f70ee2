"""The stimuli that an animal met, among the levels of its study."""

import numpy as np
import xarray as xr

from dihmm_xr.schema.trials import NONE
from dihmm_xr.trials.levels import trial_levels


def seen_levels(trials: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The study's stimulus levels that this animal met, and the session in which each came."""
    levels, place = trials["stimulus"].values, trial_levels(trials)
    if not (known := place != NONE).any():
        return levels, np.ones(len(levels), int)
    seen, first = np.unique(place[known], return_index=True)
    return levels[seen], trials["trial_session"].values[known][first]
