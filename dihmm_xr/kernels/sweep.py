"""One sweep of the sampler, and blocks of them that run without Python."""

from typing import NamedTuple

from numpy.random import Generator

from dihmm_xr.kernels.collapsed import Draft, Model, State, update_labels
from dihmm_xr.kernels.compilation import Array, entry_point, inlined
from dihmm_xr.kernels.randomness import below, clear
from dihmm_xr.kernels.records import Records, record
from dihmm_xr.kernels.recuts import RecutWork, recut_session
from dihmm_xr.kernels.sessions import SessionWork, update_sessions
from dihmm_xr.kernels.swaps import swap_labels
from dihmm_xr.kernels.transitions import draw_rows, recount, update_hierarchy

MOVES = ("gibbs", "recut", "swap")
GIBBS, RECUT, SWAP = range(len(MOVES))


class Schedule(NamedTuple):
    """A sweep is so many rounds of moves, then a plain Gibbs sweep."""

    rounds: int
    recuts: int  # a round
    swaps: int  # after each recut


class Work(NamedTuple):
    draft: Draft
    sessions: SessionWork
    recuts: RecutWork
    log_rows: Array  # (label + 1, label) transitions, then the initial law
    hyper: Array  # scratch for the urn
    chosen: Array  # (session) scratch for swaps
    outcomes: Array  # (move, 2) proposals accepted and made in the latest sweep


@inlined
def _count(outcomes: Array, move: int, accepted: int, proposed: int) -> None:
    outcomes[move, 0] += accepted
    outcomes[move, 1] += proposed


@inlined
def _move(model: Model, state: State, work: Work, schedule: Schedule, rng: Generator) -> None:
    num_sessions = len(state.segments.stop)
    first = below(rng, num_sessions)
    for step in range(schedule.recuts):
        session = (first + step) % num_sessions
        accepted = recut_session(model, state, work.draft, work.recuts, session, rng)
        _count(work.outcomes, RECUT, accepted, 1)
        for _ in range(schedule.swaps):
            _count(work.outcomes, SWAP, swap_labels(model, state, work.draft, work.chosen, rng), 1)


@inlined
def _sweep(model: Model, state: State, work: Work, schedule: Schedule, rng: Generator) -> None:
    observations, prior = model.observations, model.prior
    rounds = schedule.rounds if prior.num_labels > 1 else 0
    clear(work.outcomes)
    recount(state.urn, state.segments)
    for done in range(rounds + 1):
        update_labels(model, state, work.draft, rng)
        update_hierarchy(prior, state.urn, work.hyper, rng)
        if done < rounds:
            _move(model, state, work, schedule, rng)
    draw_rows(state.urn, work.log_rows, rng)
    if prior.num_labels > 1:
        segments, drafted = state.segments, work.draft.segments
        accepted = update_sessions(
            observations, prior, state.labels, work.log_rows, segments, drafted, work.sessions, rng
        )
        _count(work.outcomes, GIBBS, accepted, len(segments.stop))


@entry_point
def run_sweeps(
    model: Model,
    state: State,
    work: Work,
    schedule: Schedule,
    thin: int,
    records: Records,
    rng: Generator,
) -> None:
    """Fill the records with every `thin`-th sweep."""
    for draw in range(len(records.r)):
        for _ in range(thin):
            _sweep(model, state, work, schedule, rng)
        record(model.observations, state, work.log_rows, records, draw)
        for move in range(len(work.outcomes)):
            records.acceptance[draw, move] = work.outcomes[move, 0] / work.outcomes[move, 1]
