"""A label's weights over its sessions, as standard normal noise around a Laplace approximation.

The approximation is a function of the label's segments alone. With the segments fixed, elliptical
slice sampling updates the noise exactly. With the noise fixed, the weights follow any change of
the segments, so moves act as if the weights were integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dihmm_xr.kernels.arrays import Array, clear, copy, zeros
from dihmm_xr.kernels.compilation import inlined, kernel
from dihmm_xr.kernels.emission import CHUNK, add_summary, log_likelihood
from dihmm_xr.kernels.model import Observations, Prior
from dihmm_xr.kernels.quadratics import (
    add_forms,
    allocate_forms,
    blur,
    clear_form,
    step_mean,
    step_variance,
    value_at_zero,
)
from dihmm_xr.kernels.randomness import log_uniform, normal, uniform
from dihmm_xr.kernels.segments import Pieces, piece_at
from dihmm_xr.kernels.stretches import Stretches, add_stretch

MOST_NEWTON_STEPS = 6
LONGEST_NEWTON_STEP = 2.0
SETTLED_NEWTON_STEP = 0.4


class Laplace(NamedTuple):
    """Working memory for one label."""

    summaries: Array  # (visit) forms; the last is the filter's message
    steps: Array  # (visit) as `blur` leaves them
    centre: Array  # (visit, feature) where the summaries are expanded
    position: Array  # (feature)
    log_narrowing: Array  # (1) summed over the steps
    noise: Array  # (2, session, feature) the ellipse's second axis, and a point on it
    scratch: Array


def allocate_laplace(num_sessions: int, num_features: int) -> Laplace:
    return Laplace(
        summaries=allocate_forms(num_sessions + 1, num_features=num_features),
        steps=allocate_forms(num_sessions, num_features=num_features),
        centre=zeros(num_sessions, num_features),
        position=zeros(num_features),
        log_narrowing=zeros(1),
        noise=zeros(2, num_sessions, num_features),
        scratch=zeros(3, CHUNK, dtype=np.float32),
    )


@inlined
def _prior_variance(prior: Prior, visit: int, feature: int) -> float:
    return prior.drift[feature] if visit else prior.initial[feature]


@kernel
def _filter_backwards(prior: Prior, num_visits: int, laplace: Laplace) -> float:
    """Turn the summaries into steps, clear them, and return their log evidence."""
    message = laplace.summaries[-1]
    clear_form(message)
    laplace.log_narrowing[0] = 0
    for visit in range(num_visits - 1, -1, -1):
        add_forms(message, laplace.summaries[visit], message)
        clear_form(laplace.summaries[visit])
        variances = prior.drift if visit else prior.initial
        laplace.log_narrowing[0] += blur(message, variances, laplace.steps[visit])
    return value_at_zero(message)


@kernel
def rough_evidence(stretches: Stretches, prior: Prior, pieces: Pieces, laplace: Laplace) -> float:
    """The log probability of the label's choices, weights integrated out, from look-ups alone."""
    for piece in range(pieces.counts[0]):
        visit, start, end = piece_at(pieces, piece)
        add_stretch(stretches, pieces.sessions[visit], start, end, laplace.summaries[visit])
    return _filter_backwards(prior, pieces.counts[1], laplace)


@kernel
def _recentre(num_visits: int, laplace: Laplace, reach: float) -> float:
    """Move the centre towards the approximation's mean; return the largest distance found."""
    position, farthest = laplace.position, 0.0
    clear(position)
    for visit in range(num_visits):
        for feature in range(len(position) - 1, -1, -1):
            position[feature] += step_mean(laplace.steps[visit], feature, position)
            centre = laplace.centre[visit, feature]
            farthest = max(farthest, abs(position[feature] - centre))
            laplace.centre[visit, feature] = min(
                max(position[feature], centre - reach), centre + reach
            )
    return farthest


@kernel
def refine(observations: Observations, prior: Prior, pieces: Pieces, laplace: Laplace) -> None:
    """Take Newton steps on the real trials, from the steps that `rough_evidence` left."""
    num_visits = pieces.counts[1]
    _recentre(num_visits, laplace, math.inf)
    for _ in range(MOST_NEWTON_STEPS):
        for piece in range(pieces.counts[0]):
            visit, start, end = piece_at(pieces, piece)
            centre, form = laplace.centre[visit], laplace.summaries[visit]
            add_summary(observations.signed_single, start, end, centre, form, laplace.scratch)
        _filter_backwards(prior, num_visits, laplace)
        if _recentre(num_visits, laplace, LONGEST_NEWTON_STEP) < SETTLED_NEWTON_STEP:
            return


@kernel
def weights_from_noise(
    observations: Observations,
    prior: Prior,
    pieces: Pieces,
    laplace: Laplace,
    noise: Array,
    weights: Array,
) -> float:
    """Set `weights(session, feature)`; return log(likelihood * prior / approximation) there."""
    position, score = laplace.position, laplace.log_narrowing[0]
    clear(position)
    for visit in range(pieces.counts[1]):
        session, steps = pieces.sessions[visit], laplace.steps[visit]
        for feature in range(len(position) - 1, -1, -1):
            variance = _prior_variance(prior, visit, feature)
            if variance > 0:
                spread = math.sqrt(step_variance(steps, feature))
                change = step_mean(steps, feature, position) + spread * noise[session, feature]
                position[feature] += change
                score += 0.5 * (noise[session, feature] ** 2 - change**2 / variance)
            weights[session, feature] = position[feature]
    for piece in range(pieces.counts[0]):
        visit, start, end = piece_at(pieces, piece)
        score += log_likelihood(observations.signed, start, end, weights[pieces.sessions[visit]])
    return score


@kernel
def noise_from_weights(
    prior: Prior, pieces: Pieces, laplace: Laplace, weights: Array, noise: Array, rng: Generator
) -> None:
    """Invert `weights_from_noise`. Noise that no weight fixes is drawn anew."""
    for index in range(noise.size):
        noise.flat[index] = normal(rng)
    if math.isnan(weights[pieces.sessions[0], 0]):  # A chain starts without weights.
        return
    position = laplace.position
    clear(position)
    for visit in range(pieces.counts[1]):
        session, steps = pieces.sessions[visit], laplace.steps[visit]
        for feature in range(len(position) - 1, -1, -1):
            if _prior_variance(prior, visit, feature) > 0:
                expected = position[feature] + step_mean(steps, feature, position)
                spread = math.sqrt(step_variance(steps, feature))
                noise[session, feature] = (weights[session, feature] - expected) / spread
                position[feature] = weights[session, feature]


@kernel
def update_weights(
    observations: Observations,
    prior: Prior,
    pieces: Pieces,
    laplace: Laplace,
    noise: Array,
    weights: Array,
    rng: Generator,
) -> float:
    """One elliptical slice step (Murray et al. 2010) after `refine`; returns the new score."""
    noise_from_weights(prior, pieces, laplace, weights, noise, rng)
    if pieces.counts[0] == 0:
        return 0.0
    axis, point = laplace.noise[0], laplace.noise[1]
    for index in range(axis.size):
        axis.flat[index] = normal(rng)
    level = weights_from_noise(observations, prior, pieces, laplace, noise, weights)
    if not math.isfinite(level):
        raise FloatingPointError("the weights' posterior density is not finite")
    level += log_uniform(rng)
    angle = 2 * math.pi * uniform(rng)
    low, high = angle - 2 * math.pi, angle
    while True:
        cosine, sine = math.cos(angle), math.sin(angle)
        for index in range(point.size):
            point.flat[index] = cosine * noise.flat[index] + sine * axis.flat[index]
        score = weights_from_noise(observations, prior, pieces, laplace, point, weights)
        if score >= level:
            copy(point, noise)
            return score
        low, high = (angle, high) if angle < 0 else (low, angle)
        angle = low + (high - low) * uniform(rng)
