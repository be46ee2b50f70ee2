"""Writing a chain's state down as one draw."""

import math
from typing import NamedTuple

from dihmm_xr.kernels.arrays import Array, copy
from dihmm_xr.kernels.collapsed import State
from dihmm_xr.kernels.compilation import kernel
from dihmm_xr.kernels.emission import log_likelihood
from dihmm_xr.kernels.model import Observations
from dihmm_xr.kernels.segments import segment_at, slots_of


class Records(NamedTuple):
    """Draws lie along the first axis."""

    trial_label: Array  # (draw, trial)
    weights: Array  # (draw, label, session, feature); only used labels are written
    r: Array  # (draw, label)
    p: Array  # (draw, label)
    log_rows: Array  # (draw, label + 1, label)
    hyper: Array  # (draw, label + 2)
    sizes: Array  # (draw, label) trials held
    log_likelihood: Array  # (draw)
    acceptance: Array  # (draw, move)


@kernel
def record(
    observations: Observations, state: State, log_rows: Array, records: Records, draw: int
) -> None:
    segments, labels = state.segments, state.labels
    logs = observations.num_missing * math.log(2)
    for session in range(len(segments.stop)):
        for slot in slots_of(segments, session):
            label, start, end = segment_at(segments, slot)
            weights = labels.weights[label, session]
            logs += log_likelihood(observations.signed, start, end, weights)
            records.sizes[draw, label] += end - start
            for trial in range(start, end):
                records.trial_label[draw, trial] = label
            copy(weights, records.weights[draw, label, session])
    records.log_likelihood[draw] = logs
    copy(labels.r, records.r[draw])
    copy(labels.p, records.p[draw])
    copy(log_rows, records.log_rows[draw])
    copy(state.urn.hyper, records.hyper[draw])
