"""A part of ibl_study.py: some small mice, fitted again under other concentration priors."""

from typing import Any

import numpy as np

import dihmm_xr as dx

SMALL_TRIALS, SEED = 8_000, 0

# By the name in its store's path: the shape and rate of a Gamma prior on alpha and gamma.
PRIORS = {
    "printed": ("As the paper prints it", 0.01, 0.01),
    "code": ("As its authors' code has it", 0.01, 100.0),
}


def draw_mice(study: dx.Study, count: int) -> list[str]:
    """Draw mice at random from those of at most `SMALL_TRIALS` trials, whatever their results."""
    small = sorted(study.summary.loc[study.animals].query(f"n_trials <= {SMALL_TRIALS}").index)
    return sorted(np.random.default_rng(SEED).permutation(small)[:count].tolist())


def fit_priors(data: str, store: str, mice: list[str], **options: Any) -> dict[str, dx.Study]:
    """Fit the mice under each prior, into stores beside `store`; `options` go to `dx.fit`."""
    return {
        f"{title} ({shape:g}, {rate:g})": dx.fit(
            data,
            f"{store.rstrip('/').removesuffix('.zarr')}_{name}_prior.zarr",
            animals=mice,
            concentration_shape=shape,
            concentration_rate=rate,
            **options,
        )
        for name, (title, shape, rate) in PRIORS.items()
    }
