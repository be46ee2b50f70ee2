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

from dihmm_xr.kernels.arrays import Array, padded, zeros
from dihmm_xr.kernels.compilation import kernel
from dihmm_xr.kernels.durations import log_duration
from dihmm_xr.kernels.emission import fill_likelihoods, log_likelihood
from dihmm_xr.kernels.labels import Labels
from dihmm_xr.kernels.log_messages import (
    LogMessages,
    allocate_log_messages,
    draw_forwards_in_logs,
    pass_backwards_in_logs,
)
from dihmm_xr.kernels.messages import (
    Messages,
    allocate_messages,
    log_evidence,
    pass_backwards,
    set_laws,
    walk_forwards,
)
from dihmm_xr.kernels.model import Observations, Prior
from dihmm_xr.kernels.randomness import accepts, normal
from dihmm_xr.kernels.segments import (
    LABEL,
    Segments,
    copy_session,
    segment_at,
    slots_of,
    uses,
)

MOST_TRIES = 30
# A draw that the messages overrate by more than this, in logs, may be drawn again.
TOLERANCE = 2.0


class SessionWork(NamedTuple):
    messages: Messages
    signed: Array  # the observations, in the messages' precision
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
        signed=observations.signed_single if dtype == np.float32 else observations.signed,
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
        label, start, end = segment_at(segments, slot)
        censored = slot == segments.stop[session] - 1
        logs += log_rows[source, label] + log_likelihood(signed, start, end, weights[label])
        logs += log_duration(end - start, censored, labels.r[label], labels.p[label])
        source = label
    return logs


@kernel
def pass_messages(
    observations: Observations, work: SessionWork, log_rows: Array, session: int
) -> float:
    """Pass the fast messages under `work.weights`; return their log evidence."""
    start, end = observations.session_start[session], observations.session_start[session + 1]
    messages = work.messages
    for lane in range(work.lane_weights.shape[1]):
        label = min(lane, len(work.weights) - 1)  # A spare lane must not outshine the real ones.
        for feature in range(len(work.lane_weights)):
            work.lane_weights[feature, lane] = work.weights[label, feature]
    fill_likelihoods(
        work.signed, start, end, work.lane_weights, messages.likelihood, messages.floor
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
) -> float:
    """Propose segments given `work.weights`; return the log ratio that makes the draw exact.

    This is Tierney's (1994) rejection sampling chain. Where floors swamp the fast messages, every
    try fails, whatever the present segments are, and the messages in logs give an exact draw.
    """
    start, end = observations.session_start[session], observations.session_start[session + 1]
    signed, weights = observations.signed, work.weights
    level = pass_messages(observations, work, log_rows, session) - TOLERANCE
    present = 0.0
    for attempt in range(MOST_TRIES + 1):  # The first only weighs the present segments.
        log_chance = walk_forwards(work.messages, log_rows[-1], drawn, session, attempt > 0, rng)
        surplus = _log_joint(signed, labels, log_rows, weights, drawn, session) - log_chance - level
        if attempt == 0:
            present = surplus if surplus > 0 else 0.0
        elif accepts(rng, surplus):
            return max(surplus, 0.0) - present
    work.fallbacks[0] += 1
    messages = work.log_messages
    pass_backwards_in_logs(messages, signed, start, end, work.weights, labels.r, labels.p, log_rows)
    draw_forwards_in_logs(messages, log_rows, drawn, session, rng)
    return 0.0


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
        log_ratio = draw_segments(observations, labels, log_rows, work, proposed, session, rng)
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
