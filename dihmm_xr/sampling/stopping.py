"""The stop rule: when chains are judged, and on which of their draws.

Everything here is a function of a sweep count alone. So a result cannot depend on the workers, on
where blocks end or on interruptions, and a run to N sweeps and on to M equals a run to M.
"""

import numpy as np

from dihmm_xr.posterior.verdicts import CONVERGED
from dihmm_xr.settings.sampler import SamplerSettings
from dihmm_xr.store import Record

WARM_UP_SHARE = 0.2
MAX_DRAWS = 1024
FIRST_CHECK = 1024  # hardly any animal converges sooner, and every check halts the chains


def next_check(sweeps: int) -> int:
    """The first count after `sweeps` on the schedule 1024, 1280, 1536, 1792, 2048, 2560, ..."""
    if sweeps < FIRST_CHECK:
        return FIRST_CHECK
    step = 2 ** (sweeps.bit_length() - 3)  # four checks a doubling
    return (sweeps // step + 1) * step


def warm_up(sweeps: int) -> int:
    """How many of a chain's first `sweeps` are discarded."""
    return int(sweeps * WARM_UP_SHARE)


def thinning(sweeps: int) -> int:
    """The sweeps between two kept draws: a power of two that changes only just after a check.

    It never falls, so the draws that a later check wants are among those recorded before.
    """
    check = next_check(sweeps - 1)
    thin = 1
    while check - warm_up(check) > MAX_DRAWS * thin:
        thin *= 2
    return thin


def is_kept(draw_sweeps: np.ndarray, sweeps: int) -> np.ndarray:
    """Which draws count for a chain of `sweeps` sweeps. One that does not never will."""
    return (draw_sweeps > warm_up(sweeps)) & (draw_sweeps % thinning(sweeps) == 0)


def should_stop(judged: Record, budget: SamplerSettings) -> bool:
    """Whether chains that were last judged as the record says have run enough.

    A verdict at the end of a budget that lies off the schedule does not stop a larger budget,
    because a run with that budget from the start would not have looked there.
    """
    on_schedule = judged.sweeps == next_check(judged.sweeps - 1)
    may_end_early = on_schedule and judged.sweeps >= budget.min_sweeps
    return judged.sweeps >= budget.max_sweeps or (judged.verdict == CONVERGED and may_end_early)


def next_goal(judged: Record, budget: SamplerSettings) -> int:
    """The sweep count at which the chains are judged next."""
    if should_stop(judged, budget):
        return judged.sweeps
    return min(next_check(judged.sweeps), budget.max_sweeps)
