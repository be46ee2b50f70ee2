"""The Gibbs update of the segments, a session at a time.

A label drifts only in the sessions that use it, so the weights' prior depends on the segments.
Unused labels get trial weights from the bridge between their neighbouring sessions, and an accept
step pays for the drift steps that the new segments add or remove.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from dihmm_xr.kernels.compilation import Array, kernel, padded, zeros
from dihmm_xr.kernels.durations import log_duration
from dihmm_xr.kernels.emission import fill_likelihoods, log_likelihood
from dihmm_xr.kernels.log_messages import (
    LogMessages,
    allocate_log_messages,
    draw_forwards_in_logs,
    pass_backwards_in_logs,
)
from dihmm_xr.kernels.messages import (
    Messages,
    allocate_messages,
    draw_forwards,
    log_evidence,
    pass_backwards,
    set_laws,
)
from dihmm_xr.kernels.model import Observations, Prior
from dihmm_xr.kernels.randomness import accepts, normal
from dihmm_xr.kernels.segments import END, LABEL, START, Segments, copy_session, slots_of, uses
from dihmm_xr.kernels.state import Labels

MOST_TRIES = 30
# Rounding can take the messages this far below the truth, in logs: a session, and a trial.
SLACK, SLACK_PER_TRIAL = 1e-3, 1e-6


class SessionWork(NamedTuple):
    messages: Messages
    log_messages: LogMessages
    weights: Array  # (label, feature) in the session at hand
    lane_weights: Array  # the same, transposed for the messages
    log_rho: Array  # (label) what its use in the session does to the weights' prior
    neighbours: Array  # (session + 1, label) its next session in use, or -1; last row: its latest
    fallbacks: Array  # (1) sessions that have needed the pass in logs


def allocate_session_work(
    observations: Observations, num_labels: int, dtype: DTypeLike = np.float32
) -> SessionWork:
    lengths, num_features = np.diff(observations.session_start), len(observations.signed)
    return SessionWork(
        messages=allocate_messages(lengths.max(), num_labels, dtype),
        log_messages=allocate_log_messages(lengths.max(), num_labels),
        weights=zeros(num_labels, num_features),
        lane_weights=zeros(num_features, padded(num_labels, dtype), dtype=dtype),
        log_rho=zeros(num_labels),
        neighbours=zeros(len(lengths) + 1, num_labels, dtype=np.int64),
        fallbacks=zeros(1, dtype=np.int64),
    )


@kernel
def _bridge(
    prior: Prior, path: Array, before: int, after: int, weights: Array, rng: Generator
) -> float:
    """Draw `weights` between two sessions of a label's path (-1 for none); return log rho."""
    log_rho = 0.0
    for feature in range(len(weights)):
        drift = prior.drift[feature]
        mean = path[before, feature] if before >= 0 else 0.0
        variance = drift if before >= 0 else prior.initial[feature]
        if after >= 0 and variance > 0:
            gap, share = path[after, feature] - mean, variance / (variance + drift)
            log_rho += 0.5 * (math.log(share) + gap**2 / variance * (1 - share))
            mean = mean + share * gap if drift > 0 else path[after, feature]
            variance = share * drift
        weights[feature] = mean + math.sqrt(variance) * normal(rng)
    return log_rho


@kernel
def _log_joint(
    signed: Array, labels: Labels, log_rows: Array, weights: Array, segments: Segments, session: int
) -> float:
    """The exact log probability of one session's segments and choices."""
    source, logs = len(weights), 0.0
    for slot in slots_of(segments, session):
        label, start, end = (
            segments.slots[slot, LABEL],
            segments.slots[slot, START],
            segments.slots[slot, END],
        )
        censored = slot == segments.stop[session] - 1
        logs += log_rows[source, label] + log_likelihood(signed, start, end, weights[label])
        logs += log_duration(end - start, censored, labels.r[label], labels.p[label])
        source = label
    return logs


@kernel
def bound_evidence(
    observations: Observations, work: SessionWork, log_rows: Array, session: int
) -> float:
    """Pass the fast messages under `work.weights`; return their bound on the log evidence."""
    start, end = observations.session_start[session], observations.session_start[session + 1]
    messages = work.messages
    for lane in range(work.lane_weights.shape[1]):
        label = min(lane, len(work.weights) - 1)  # A spare lane must not outshine the real ones.
        for feature in range(len(work.lane_weights)):
            work.lane_weights[feature, lane] = work.weights[label, feature]
    fill_likelihoods(
        observations.signed, start, end, work.lane_weights, messages.likelihood, messages.floor
    )
    return log_evidence(messages, pass_backwards(messages, end - start), log_rows[-1])


@kernel
def draw_segments(
    observations: Observations,
    labels: Labels,
    log_rows: Array,
    work: SessionWork,
    drawn: Segments,
    session: int,
    rng: Generator,
) -> None:
    """An exact draw given `work.weights`, by rejection sampling from the fast messages."""
    start, end = observations.session_start[session], observations.session_start[session + 1]
    signed = observations.signed
    bound = bound_evidence(observations, work, log_rows, session)
    bound += SLACK + SLACK_PER_TRIAL * (end - start)
    for _ in range(MOST_TRIES):
        log_chance = draw_forwards(work.messages, log_rows[-1], drawn, session, rng)
        exact = _log_joint(signed, labels, log_rows, work.weights, drawn, session)
        if accepts(rng, exact - log_chance - bound):
            return
    work.fallbacks[0] += 1
    messages = work.log_messages
    pass_backwards_in_logs(messages, signed, start, end, work.weights, labels.r, labels.p, log_rows)
    draw_forwards_in_logs(messages, log_rows, drawn, session, rng)


@kernel
def _find_neighbours(segments: Segments, neighbours: Array) -> None:
    num_sessions = len(segments.stop)
    for label in range(neighbours.shape[1]):
        after = neighbours[num_sessions, label] = -1
        for session in range(num_sessions - 1, -1, -1):
            neighbours[session, label] = after
            if uses(segments, session, label):
                after = session


@kernel
def update_sessions(
    observations: Observations,
    prior: Prior,
    labels: Labels,
    log_rows: Array,
    segments: Segments,
    proposed: Segments,
    work: SessionWork,
    rng: Generator,
) -> int:
    """Redraw every session's segments; return how many draws were accepted."""
    set_laws(work.messages, labels.r, labels.p, log_rows)
    _find_neighbours(segments, work.neighbours)
    latest, accepted = work.neighbours[-1], 0
    for session in range(len(segments.stop)):
        for label in range(prior.num_labels):
            path, weights = labels.weights[label], work.weights[label]
            after = work.neighbours[session, label]
            work.log_rho[label] = _bridge(prior, path, latest[label], after, weights, rng)
            for feature in range(len(weights)):
                if uses(segments, session, label):
                    weights[feature] = path[session, feature]
                path[session, feature] = weights[feature]
        draw_segments(observations, labels, log_rows, work, proposed, session, rng)
        log_ratio = 0.0
        for label in range(prior.num_labels):
            change = int(uses(proposed, session, label)) - int(uses(segments, session, label))
            log_ratio += change * work.log_rho[label]
        if accepts(rng, log_ratio):
            copy_session(proposed, segments, session)
            accepted += 1
        copy_session(segments, proposed, session)
        for slot in slots_of(segments, session):
            latest[segments.slots[slot, LABEL]] = session
    return accepted
