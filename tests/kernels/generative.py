"""The model run forwards in plain NumPy, sharing no code with the sampler."""

import numpy as np
from scipy.special import expit, softmax

from dihmm_xr.kernels.model import Prior


def small_prior(labels=3, drift=(0.5, 0.5), r=(1, 4), p=(2.0, 3.0), shape=3.0, rate=1.0):
    """A prior under which a session of a few trials holds several segments."""
    return Prior(labels, np.array(drift), np.full(len(drift), 2.0), shape, rate, 3.0, *r, *p)


def log_dirichlet(rng, weights):
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(rng.gamma(weights + 1)) + np.log(rng.random(weights.shape)) / weights


def draw_hierarchy(prior, count, rng):
    """alpha, gamma, beta, and the rows (the last being the initial law), `count` times over."""
    size = prior.num_labels
    alpha, gamma = rng.gamma(prior.concentration_shape, 1 / prior.concentration_rate, (2, count))
    beta = softmax(log_dirichlet(rng, np.repeat(gamma[:, None] / size, size, axis=1)), axis=1)
    weights = np.empty((count, size + 1, size))
    weights[:, :size] = np.maximum(alpha[:, None] * beta, 1e-290)[:, None] * (1 - np.eye(size))
    weights[:, size] = prior.initial_concentration / size
    return alpha, gamma, beta, softmax(log_dirichlet(rng, weights), axis=2)


def draw_prior(prior, num_sessions, length, count, rng):
    """Independent draws of every variable, named and shaped as the sampler records them."""
    size, each = prior.num_labels, np.arange(count)
    alpha, gamma, beta, rows = draw_hierarchy(prior, count, rng)
    r = rng.integers(prior.least_r, prior.greatest_r + 1, (count, size))
    p = rng.beta(prior.p_successes, prior.p_failures, (count, size))
    labels = np.empty((count, num_sessions, length), int)
    for session in range(num_sessions):
        label, left = np.full(count, size), np.zeros(count, int)
        for trial in range(length):
            drawn = (rows[each, label].cumsum(axis=1)[:, :-1] < rng.random((count, 1))).sum(axis=1)
            label = np.where(left == 0, drawn, label)
            extra = rng.negative_binomial(r[each, label], 1 - p[each, label])
            left = np.where(left == 0, extra, left - 1)
            labels[:, session, trial] = label
    used = (labels[:, None] == np.arange(size)[:, None, None]).any(axis=3)[..., None]
    variance = np.where(used.cumsum(axis=2) == 1, prior.initial, prior.drift) * used
    weights = (np.sqrt(variance) * rng.standard_normal(variance.shape)).cumsum(axis=2)
    return {
        "trial_label": labels.reshape(count, -1),
        "weights": np.where(used, weights, np.nan),
        "r": r,
        "p": p,
        "rows": rows,
        "hyper": np.log(np.column_stack([np.maximum(beta, 1e-300), alpha, gamma])),
    }


def draw_choices(features, trial_session, trial_label, weights, rng):
    logit = (features * weights[trial_label, trial_session]).sum(axis=1)
    return (rng.random(len(logit)) < expit(logit)).astype(int)


def spoil_summaries(model, size, rng):
    """Add errors to the rough evidence. It only proposes, so the posterior must not move."""
    slopes = model.stretches.rows[:, len(model.prior.drift)]
    slopes += rng.normal(0, size, len(slopes))
