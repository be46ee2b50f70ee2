from itertools import pairwise

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from dihmm_xr.sampling import stopping
from dihmm_xr.settings.sampler import MIN_SWEEPS, SamplerSettings
from dihmm_xr.store import Record

counts = st.integers(MIN_SWEEPS, 3000) | st.integers(MIN_SWEEPS, 300_000)


def kept(sweeps):
    every = np.arange(1, sweeps + 1)
    return every[stopping.is_kept(every, sweeps)]


def run(most, converges_at, judged=None, least=0):
    """Follow the rule for chains whose verdict is `converged` from some sweep on."""
    judged = judged or Record("m1", "running")
    budget = SamplerSettings(max_sweeps=most, min_sweeps=least)
    while not stopping.should_stop(judged, budget):
        goal = stopping.next_goal(judged, budget)
        verdict = "converged" if goal >= converges_at else "fair"
        judged = Record("m1", "running", sweeps=goal, verdict=verdict)
    return judged


def test_the_schedule_has_four_checks_a_doubling():
    checks = [stopping.next_check(0)]
    while checks[-1] < 48_000:
        checks.append(stopping.next_check(checks[-1]))
    assert checks[:8] == [1024, 1280, 1536, 1792, 2048, 2560, 3072, 3584]
    assert all(1.1 < later / earlier <= 1.25 for earlier, later in pairwise(checks))


@given(counts)
@example(1280)
@example(1281)
def test_kept_draws_are_bounded_evenly_spaced_and_past_warm_up(sweeps):
    draws = kept(sweeps)
    assert min(500, sweeps - stopping.warm_up(sweeps)) <= len(draws) <= stopping.MAX_DRAWS
    assert set(np.diff(draws)) == {stopping.thinning(sweeps)}
    assert draws[0] > stopping.warm_up(sweeps)


@given(counts, counts)
def test_a_longer_run_wants_no_draw_that_a_shorter_one_dropped(first, more):
    later = kept(first + more)
    assert set(later[later <= first]) <= set(kept(first))


@given(counts, counts, counts)
@example(1000, 500, 990)
def test_a_run_to_n_and_on_to_m_stops_where_a_run_to_m_does(first, more, converges_at):
    resumed = run(first + more, converges_at, run(first, converges_at))
    assert resumed == run(first + more, converges_at)


@given(counts, counts)
def test_little_is_overshot_and_the_budget_holds(budget, converges_at):
    sweeps = run(budget, converges_at).sweeps
    assert min(budget, converges_at) <= sweeps
    assert sweeps <= min(budget, max(1.25 * converges_at, stopping.FIRST_CHECK))


@given(counts, counts, counts)
def test_chains_that_agree_early_run_to_the_least_sweeps(budget, converges_at, least):
    sweeps = run(budget, converges_at, least=least).sweeps
    assert sweeps == run(budget, max(converges_at, least)).sweeps >= min(budget, least)
