"""Backward messages of one session as scaled products, with labels in vector lanes.

Every factor is raised to a floor instead of underflowing, so the messages bound the true ones from
above, in practice to rounding error. `sessions` turns draws from them into exact ones.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from dihmm_xr.kernels.compilation import Array, inlined, kernel, padded, zeros
from dihmm_xr.kernels.durations import tabulate
from dihmm_xr.kernels.lanes import full, largest, load, store, width
from dihmm_xr.kernels.randomness import pick
from dihmm_xr.kernels.segments import Segments, append, empty_session

BLOCK = 8
# Rows of `Messages.edge`: one number a label each.
CENSORED, DROPPED, PEAK, FACTOR, RUN, FAR = 0, 1, 2, 3, 4, 5


class Messages(NamedTuple):
    likelihood: Array  # (trial, label)
    pmf: Array  # (length, label)
    survival: Array  # (length, label)
    arrival: Array  # (next label, label) the transition matrix, transposed
    starting: Array  # (trial, label) P(choices from here on | the label's segment starts here)
    following: Array  # (trial, label) the same, given that its segment has just ended
    carried: Array  # (trial, label) `following`, times the label's likelihood back to the block
    edge: Array
    rescale: Array  # (trial) the unit of this trial's messages, in that of the trial before
    terms: Array  # (trial) scratch
    floor: float  # two such factors still multiply to a normal number


def allocate_messages(longest: int, num_labels: int, dtype: DTypeLike = np.float32) -> Messages:
    lanes = padded(num_labels, dtype)
    likelihood, pmf, survival, starting, following, carried = zeros(
        6, longest + BLOCK + 1, lanes, dtype=dtype
    )
    return Messages(
        likelihood,
        pmf,
        survival,
        zeros(num_labels, lanes, dtype=dtype),
        starting,
        following,
        carried,
        zeros(FAR + BLOCK, lanes, dtype=dtype),
        zeros(longest + 1),
        zeros(max(longest, num_labels)),
        10 * math.sqrt(np.finfo(dtype).tiny),
    )


@kernel
def set_laws(messages: Messages, r: Array, p: Array, log_rows: Array) -> None:
    """Tabulate the durations and transitions, which all sessions share."""
    floor, num_labels = messages.floor, len(r)
    for label in range(num_labels):
        tabulate(r[label], p[label], label, messages.pmf, messages.survival, floor)
        for target in range(num_labels):
            chance = max(math.exp(log_rows[label, target]), floor)
            messages.arrival[target, label] = chance if target != label else 0.0


@inlined
def _sum_far_terms(messages: Messages, top: int, horizon: int, lane: int) -> None:
    """For the 8 trials before `top`, sum over segments that end at `top` or later.

    The hot loop of the sampler: two loads feed eight multiply-adds.
    """
    pmf, carried, edge, floor = messages.pmf, messages.carried, messages.edge, messages.floor
    factor = load(edge, (FACTOR, lane))
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = full(pmf, 0)
    p0, p1, p2, p3 = (
        load(pmf, (1, lane)),
        load(pmf, (2, lane)),
        load(pmf, (3, lane)),
        load(pmf, (4, lane)),
    )
    p4, p5, p6 = load(pmf, (5, lane)), load(pmf, (6, lane)), load(pmf, (7, lane))
    for end in range(top, horizon):
        term = max(load(carried, (end, lane)) * factor, floor)
        store(carried, (end, lane), term)
        p7 = load(pmf, (end - top + BLOCK, lane))
        s0, s1, s2, s3 = s0 + term * p0, s1 + term * p1, s2 + term * p2, s3 + term * p3
        s4, s5, s6, s7 = s4 + term * p4, s5 + term * p5, s6 + term * p6, s7 + term * p7
        p0, p1, p2, p3, p4, p5, p6 = p1, p2, p3, p4, p5, p6, p7
    for step, far in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        store(edge, (FAR + step, lane), far)


@inlined
def _start_segments(
    messages: Messages, trial: int, top: int, horizon: int, length: int, lane: int
) -> None:
    edge, floor = messages.edge, messages.floor
    likelihood = load(messages.likelihood, (trial, lane))
    run = max(load(edge, (RUN, lane)) * likelihood, floor)
    store(edge, (RUN, lane), run)
    far = load(edge, (FAR + top - 1 - trial, lane))
    far += load(edge, (CENSORED, lane)) * load(messages.survival, (length - trial, lane))
    far += load(edge, (DROPPED, lane)) * load(messages.survival, (horizon - trial, lane))
    whole = max(far, floor) * run
    for end in range(top - 1, trial, -1):
        term = max(load(messages.carried, (end, lane)) * likelihood, floor)
        store(messages.carried, (end, lane), term)
        whole += term * load(messages.pmf, (end - trial, lane))
    store(messages.starting, (trial, lane), max(whole, floor))


@inlined
def _end_segments(messages: Messages, trial: int, lane: int) -> None:
    arrival, starting = messages.arrival, messages.starting
    last = len(arrival) - 1
    # Two sums halve the wait for each multiply-add's result.
    even = full(arrival, 0) if last % 2 else load(arrival, (last, lane)) * starting[trial, last]
    odd = full(arrival, messages.floor)
    for target in range(0, last, 2):
        even += load(arrival, (target, lane)) * starting[trial, target]
        odd += load(arrival, (target + 1, lane)) * starting[trial, target + 1]
    store(messages.following, (trial, lane), even + odd)
    store(messages.carried, (trial, lane), even + odd)


@inlined
def _close_block(messages: Messages, bottom: int, top: int) -> float:
    """Prepare the factor that brings every carried term to a peak of 1; return the old peak."""
    edge, floor, scale = messages.edge, messages.floor, messages.floor
    for lane in range(0, edge.shape[1], width(edge)):
        run = load(edge, (RUN, lane))
        peak = load(edge, (PEAK, lane)) * run
        for end in range(bottom, top):
            term = load(messages.carried, (end, lane))
            peak = max(peak, term)
            store(messages.carried, (end, lane), term / run)
        store(edge, (PEAK, lane), peak)
        scale = max(scale, largest(peak))
    for lane in range(0, edge.shape[1], width(edge)):
        factor = load(edge, (RUN, lane)) / scale
        store(edge, (FACTOR, lane), factor)
        store(edge, (RUN, lane), 1)
        store(edge, (PEAK, lane), max(load(edge, (PEAK, lane)) / scale, floor))
        for row in (CENSORED, DROPPED):
            store(edge, (row, lane), max(load(edge, (row, lane)) * factor, floor))
    return scale


@inlined
def _drop_far_terms(messages: Messages, top: int, horizon: int) -> int:
    """Fold the farthest terms into one bound, while they are negligible for every label."""
    edge, carried = messages.edge, messages.carried
    while horizon > top + BLOCK:
        end, most = horizon - 1, full(edge, 0)
        for lane in range(0, edge.shape[1], width(edge)):
            most = max(
                most, load(carried, (end, lane)) * load(messages.survival, (end - top, lane))
            )
        if largest(most) > 1000 * messages.floor:
            break
        for lane in range(0, edge.shape[1], width(edge)):
            store(
                edge, (DROPPED, lane), max(load(edge, (DROPPED, lane)), load(carried, (end, lane)))
            )
        horizon = end
    return horizon


@kernel
def pass_backwards(messages: Messages, length: int) -> float:
    """Fill the messages from `likelihood`; return the log of their unit at the first trial."""
    edge, step = messages.edge, width(messages.edge)
    for label in range(edge.shape[1]):
        edge[CENSORED, label] = edge[PEAK, label] = label < len(messages.arrival)
        edge[FACTOR, label], edge[RUN, label], edge[DROPPED, label] = 1, 1, 0
    horizon, log_unit, scale = length, 0.0, 1.0
    for top in range(length, 0, -BLOCK):
        bottom = max(top - BLOCK, 0)
        log_unit += math.log(scale)
        messages.rescale[top] = 1 / scale
        for lane in range(0, edge.shape[1], step):
            _sum_far_terms(messages, top, horizon, lane)
        for trial in range(top - 1, bottom - 1, -1):
            messages.rescale[trial] = 1.0
            for lane in range(0, edge.shape[1], step):
                _start_segments(messages, trial, top, horizon, length, lane)
            for lane in range(0, edge.shape[1], step):
                _end_segments(messages, trial, lane)
        horizon = _drop_far_terms(messages, top, horizon)
        scale = _close_block(messages, bottom, top)
    return log_unit


@kernel
def log_evidence(messages: Messages, log_unit: float, log_initial: Array) -> float:
    """The bound on the log probability of the session's choices."""
    whole = 0.0
    for label in range(len(log_initial)):
        whole += max(math.exp(log_initial[label]), messages.floor) * messages.starting[0, label]
    return log_unit + math.log(whole)


@kernel
def _weigh_lengths(messages: Messages, label: int, trial: int, length: int) -> None:
    run = 1.0
    for end in range(trial + 1, length + 1):
        run = max(run * (messages.likelihood[end - 1, label] * messages.rescale[end]), 1e-300)
        chance = float(messages.pmf[end - trial, label]) * messages.following[end, label]
        messages.terms[end - trial - 1] = run * chance
    messages.terms[length - trial - 1] = run * messages.survival[length - trial, label]


@kernel
def draw_forwards(
    messages: Messages, log_initial: Array, segments: Segments, session: int, rng: Generator
) -> float:
    """Draw the session's segments; return the log probability of having drawn them."""
    start = segments.session_start[session]
    length, num_labels = segments.session_start[session + 1] - start, len(log_initial)
    empty_session(segments, session)
    trial, label, log_chance = 0, 0, 0.0
    while trial < length:
        for target in range(num_labels):
            first = max(math.exp(log_initial[target]), messages.floor) if trial == 0 else 0.0
            chance = messages.arrival[target, label] if trial else first
            messages.terms[target] = chance * messages.starting[trial, target]
        label, log_label = pick(rng, messages.terms, num_labels)
        _weigh_lengths(messages, label, trial, length)
        extra, log_length = pick(rng, messages.terms, length - trial)
        append(segments, session, label, start + trial, start + trial + extra + 1)
        trial += extra + 1
        log_chance += log_label + log_length
    return log_chance
