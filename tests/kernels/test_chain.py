import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_expit

from dihmm_xr import InputError
from dihmm_xr.sampling.chain import Chain, check_model
from dihmm_xr.settings.model import ModelSettings

PAPER = ModelSettings(concentration_shape=0.01, concentration_rate=0.01)


def animal(lengths, num_features=2, seed=0, scale=1.0):
    rng, count = np.random.default_rng(seed), sum(lengths)
    features = rng.normal(0, scale, (count, num_features))
    flip = np.where(np.arange(count) // 60 % 2, 1, -1)
    choice = np.where(
        rng.random(count) < 0.1, -1, 3 * flip * features[:, 0] > rng.logistic(size=count)
    )
    return xr.Dataset(
        {
            "choice": ("trial", choice),
            "features": (("trial", "feature"), features),
            "trial_session": ("trial", np.repeat(np.arange(len(lengths)) + 1, lengths)),
        },
        {"feature": [f"x{index}" for index in range(num_features)]},
    )


def start(trials, model=None, index=2, moves=True):
    return Chain.start(trials, model or ModelSettings(), np.random.default_rng(0), index, moves)


@settings(max_examples=25)
@given(
    lengths=st.lists(st.sampled_from([1, 2, 7, 37, 130]), min_size=1, max_size=5),
    labels=st.sampled_from([1, 2, 15, 16, 17, 64]),
    num_features=st.sampled_from([1, 4, 7, 20]),
    scale=st.sampled_from([0.0, 1.0, 300.0]),
    index=st.integers(0, 2),
)
def test_draws_are_consistent_for_any_shape(lengths, labels, num_features, scale, index):
    trials = animal(lengths, num_features, scale=scale)
    draws = start(trials, ModelSettings(labels=labels), index).advance(3, 2)
    label, session = draws["trial_label"][-1], trials.trial_session.values - 1
    weights, choice = draws["weights"][-1, :, :, 0, 0], trials.choice.values
    used = np.zeros(weights.shape[:2], bool)
    used[label, session] = True
    assert (np.isfinite(weights).all(axis=2) == used).all()
    logits = (trials.features.values * weights[label, session]).sum(axis=1) * (2 * choice - 1)
    expected = log_expit(logits[choice >= 0]).sum()
    assert draws["log_likelihood"][-1] == pytest.approx(expected, rel=1e-3, abs=1e-2)
    assert draws["largest_state"][-1] == np.bincount(label).max()
    assert draws["transition"].sum(axis=2) == pytest.approx(float(labels > 1), abs=1e-5)


@pytest.mark.parametrize("moves", [False, True])
def test_draws_depend_on_neither_checkpoints_nor_thinning(moves):
    trials, model = animal([150, 90, 200]), ModelSettings()
    whole = start(trials, moves=moves).advance(30, 1)
    chain = start(trials, moves=moves)
    for first in range(0, 30, 6):
        arrays, notes = chain.checkpoint()
        chain = Chain.resume(trials, model, arrays, json.loads(json.dumps(notes)), moves)
        for name, values in chain.advance(2, 3).items():
            np.testing.assert_array_equal(values, whole[name][first + 2 : first + 6 : 3], name)
    assert chain.sweeps == 30


def test_the_chains_start_far_apart():
    trials = animal([100] * 5)
    one, each, cut = (start(trials, index=i).checkpoint()[0]["trial_label"] for i in range(3))
    assert len(set(one)) == 1
    assert len(set(each)) == 5 and not np.diff(each.reshape(5, -1)).any()
    assert np.diff(cut.reshape(5, -1)).any()


def test_the_papers_prior_runs_on_from_vanishing_concentrations():
    trials = animal([120, 120, 120])
    arrays, notes = start(trials, PAPER).checkpoint()
    arrays["log_concentrations"][:] = -1000, -12
    arrays["log_beta"][:] = 0, *np.linspace(-1e6, -2e6, 14)
    draws = Chain.resume(trials, PAPER, arrays, notes).advance(300, 1)
    for name in ("log_alpha", "log_gamma", "log_likelihood", "transition", "initial", "beta"):
        assert np.isfinite(draws[name]).all(), name
    assert draws["log_alpha"].max() > -300
    assert draws["log_likelihood"][-50:].mean() > -150


def test_without_transitions_the_papers_prior_comes_back():
    draws = start(animal([1, 1]), PAPER, moves=False).advance(20_000, 2)
    for name in ("log_alpha", "log_gamma"):
        assert (draws[name] < np.log(1e-3)).mean() == pytest.approx(0.896, abs=0.03), name
        assert np.median(draws[name]) == pytest.approx(-65.3, abs=12), name


def test_a_weight_without_drift_is_the_same_in_all_sessions():
    model = ModelSettings(drift_variance={"x0": 0.0, "x1": 0.04})
    weights = start(animal([100] * 4), model).advance(20, 2)["weights"][:, :, :, 0, 0]
    reused = weights[np.isfinite(weights[..., 0]).sum(axis=2) > 1]
    spread = np.nanmax(reused, axis=1) - np.nanmin(reused, axis=1)
    assert len(spread) > 10
    assert (spread[:, 0] == 0).all() and (spread[:, 1] > 0).all()


def test_drift_variances_must_name_the_features():
    with pytest.raises(InputError, match="x0, x1"):
        check_model(animal([5]), ModelSettings(drift_variance={"bias": 0.1}))


def test_a_session_of_20_000_trials_is_fitted():
    trials = animal([20_000])
    draws = start(trials).advance(2, 20)
    assert np.isfinite(draws["log_likelihood"]).all()
    assert draws["log_likelihood"][-1] > -np.log(2) * (trials.choice >= 0).sum()
