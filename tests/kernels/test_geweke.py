"""Sweeps alternate with new choices; if every update is exact, the prior comes back."""

import numpy as np
import pytest

from dihmm_xr.kernels.model import observe
from dihmm_xr.kernels.sampler import PLAIN_GIBBS, Sampler, build_model, first_values
from dihmm_xr.kernels.sweep import Schedule
from tests.kernels.generative import draw_choices, draw_prior, small_prior, spoil_summaries

SESSIONS, LENGTH = 6, 4
BATCHES = 50


def summaries(draws):
    labels, weights = draws["trial_label"].reshape(-1, SESSIONS, LENGTH), draws["weights"]
    each, first, last = np.arange(len(labels)), labels[:, 0, 0], labels[:, -1, -1]
    used, beta = ~np.isnan(weights[..., 0]), np.exp(draws["hyper"][:, :-2])
    latest = np.maximum.accumulate(used * np.arange(SESSIONS), axis=2)[:, :, :-1, None]
    steps = weights[:, :, 1:] - np.take_along_axis(weights, latest, axis=2)
    switched = labels[..., 1:] != labels[..., :-1]
    entered = beta[each[:, None, None], labels[..., 1:]] * switched
    left = beta[each[:, None, None], labels[..., :-1]] * switched
    taken = draws["rows"][each[:, None, None], labels[..., :-1], labels[..., 1:]]
    return {
        "squared drift": np.nansum(steps**2, axis=(1, 2, 3)),
        "excess drift": np.nansum(steps[..., 0] ** 2 - 0.5, axis=(1, 2)),
        "first weights": (weights[each, first, 0] ** 2).sum(axis=1),
        "last weights": (weights[each, last, -1] ** 2).sum(axis=1),
        "visits": used.sum(axis=(1, 2)),
        "labels used": used.any(axis=2).sum(axis=1),
        "switches": switched.sum(axis=(1, 2)),
        "late switches": switched[..., -1].sum(axis=1),
        "same opening": (labels[:, 1:, 0] == labels[:, :-1, 0]).sum(axis=1),
        "first r": draws["r"][each, first],
        "first p": draws["p"][each, first],
        "last p": draws["p"][each, last],
        "mean p": draws["p"].mean(axis=1),
        "log alpha": draws["hyper"][:, -2],
        "log gamma": draws["hyper"][:, -1],
        "largest beta": beta.max(axis=1),
        "beta entered": entered.sum(axis=(1, 2)),
        "beta left": left.sum(axis=(1, 2)),
        "transitions taken": taken.sum(axis=(1, 2)),
        "initial taken": draws["rows"][each, -1, first],
    }


def alternate(prior, schedule, count, rng):
    session = np.repeat(np.arange(SESSIONS), LENGTH)
    starts = np.arange(SESSIONS + 1) * LENGTH
    features = np.column_stack([rng.normal(size=len(session)), np.ones(len(session))])
    missing = np.arange(len(session)) % 7 == 3
    model = build_model(observe(features, np.full(len(session), -1), starts), prior)
    spoil_summaries(model, 0.5, rng)
    sampler, kept = Sampler(model, first_values(model, 0 * session, rng)), []
    for _ in range(count):
        kept.append(records := sampler.run(schedule, 1, 1, rng))
        choice = draw_choices(features, session, records.trial_label[0], records.weights[0], rng)
        fresh = observe(features, np.where(missing, -1, choice), starts)
        model.observations.signed[:] = model.observations.signed_single[:] = fresh.signed
    draws = {name: np.concatenate([getattr(k, name) for k in kept]) for name in records._fields}
    return draws | {"rows": np.exp(draws["log_rows"])}


@pytest.mark.parametrize(
    ("schedule", "prior", "count"),
    [
        pytest.param(PLAIN_GIBBS, small_prior(), 60_000, id="plain"),
        pytest.param(Schedule(6, 12), small_prior(), 30_000, id="moves"),
        pytest.param(Schedule(6, 12), small_prior(4, drift=(0.5, 0.0)), 20_000, id="fixed weight"),
    ],
)
def test_the_whole_sweep_keeps_the_prior(schedule, prior, count):
    rng = np.random.default_rng(1)
    draws = alternate(prior, schedule, count, rng)
    forward = summaries(draw_prior(prior, SESSIONS, LENGTH, 200_000, rng))
    scores = {}
    for name, values in summaries(draws).items():
        batches = values.reshape(BATCHES, -1).mean(axis=1)
        variance = batches.var(ddof=1) / BATCHES + forward[name].var() / len(forward[name])
        scores[name] = round((batches.mean() - forward[name].mean()) / np.sqrt(variance), 1)
    assert {name: score for name, score in scores.items() if not abs(score) < 4} == {}
    acceptance = draws["acceptance"].mean(axis=0)
    assert (acceptance[: None if schedule.recuts else 1] > 0.02).all()
