"""The data and the prior, as the kernels see them."""

from typing import NamedTuple

import numpy as np

from dihmm_xr.kernels.arrays import Array, padded, zeros


class Observations(NamedTuple):
    """One animal's choices.

    A feature is negated on left choices, so that every likelihood is sigmoid(weights . signed).
    It is 0 where there was no choice, which gives the same factor of 1/2 under every label.
    """

    signed: Array  # (feature, trial), padded
    signed_single: Array  # the same in float32, for proposals
    session_start: Array  # (session + 1)
    num_missing: int


class Prior(NamedTuple):
    num_labels: int
    drift: Array  # (feature) variances of a step between sessions
    initial: Array  # (feature) variances in a label's first session
    concentration_shape: float
    concentration_rate: float
    initial_concentration: float
    least_r: int
    greatest_r: int
    p_successes: float
    p_failures: float


def observe(features: Array, choice: Array, session_start: Array) -> Observations:
    """Lay out `features(trial, feature)` and `choice` (1 right, 0 left, -1 none)."""
    num_trials, num_features = features.shape
    signed = zeros(num_features, padded(num_trials) + padded(1))
    signed[:, :num_trials] = features.T * np.where(choice < 0, 0, 2.0 * choice - 1)
    starts = np.array(session_start, np.int64)
    return Observations(signed, signed.astype(np.float32), starts, int((choice < 0).sum()))
