"""The simulated agent: its law, its limits, its schedules and its seeds."""

import itertools
from collections import Counter

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dihmm_xr as dx
from dihmm_xr.context import simulation
from dihmm_xr.context.choices import Choices
from tests.context import reference

REVERSAL = [[1, 0]] * 24 + [[0, 1]] * 24


def assert_follows(rows, law):
    """A chi-squared test, with the rare outcomes pooled."""
    counts, expected = Counter(map(tuple, rows.tolist())), len(rows) * np.array(list(law.values()))
    assert set(counts) <= set(law)
    seen, common = np.array([counts[key] for key in law]), expected > 10
    seen, expected = (np.append(x[common], x[~common].sum() + 1) for x in (seen, expected))
    assert stats.chisquare(seen, expected, sum_check=False).pvalue > 1e-3


def test_choices_and_contexts_follow_the_enumerated_law():
    pays, session = np.array([[1, 0], [1, 0], [0, 1], [0, 1]]), np.array([1, 1, 1, 2])
    agent = {"jump_probability": 0.3, "concentration": 1.7, "reward_scale": 3, "lapse": 0.1}
    law = {}
    for arms in itertools.product((0, 1), repeat=4):
        trials = Choices(np.array(arms), pays[np.arange(4), arms], session, 2)
        paths = reference.histories(trials, agent | {"delay": 3})
        law |= {arms + path: chance for path, chance in paths.items()}
    runs = dx.context.simulate(pays, 1, 60_000, delay=[0, 0, 0, 3], **agent)
    assert_follows(np.hstack([runs["action"], runs["context"]]), law)


def test_a_jump_probability_of_1_is_the_dirichlet_process_mixture():
    rewards, concentration, law = [3.0, 3.0, 0.0, -2.0, 3.0], 0.8, {(): 1.0}
    for reward in rewards:
        grown = {}
        for path, chance in law.items():
            tables = [
                [x for x, at in zip(rewards, path, strict=False) if at == table]
                for table in range(1, max(path, default=0) + 2)
            ]
            odds = [(len(own) or concentration) * reference.density(own, reward) for own in tables]
            grown |= {(*path, at + 1): chance * odd / sum(odds) for at, odd in enumerate(odds)}
        law = grown
    agent = {"jump_probability": 1, "concentration": concentration, "lapse": 1}
    runs = dx.context.simulate(np.ones((5, 2)), np.c_[rewards], 200_000, **agent)
    assert_follows(runs["context"].values[(runs["action"] == 0).all("trial")], law)


def test_a_jump_probability_of_0_is_a_single_context():
    runs = dx.context.simulate(REVERSAL, jump_probability=0, delay=50)
    assert (runs["context"] == 1).all()
    assert (runs["acting_context"] == 1).all()


@given(st.integers(2, 6), st.integers(1, 60), st.floats(0, 1), st.floats(0.01, 1e4), st.integers(0))
def test_any_run_is_well_formed(arms, trials, jump, concentration, seed):
    probability = np.random.default_rng(seed).integers(2, size=(trials, arms))
    agent = {"jump_probability": jump, "concentration": concentration}
    runs = dx.context.simulate(probability, np.arange(arms) + 1, 3, seed, **agent)
    action = runs["action"].values
    assert (runs["reward"].values == probability[np.arange(trials), action] * (action + 1)).all()
    opened = np.diff(np.maximum.accumulate(runs["context"].values, axis=1), prepend=0)
    assert set(opened.ravel()) <= {0, 1}


def test_a_result_depends_on_the_seed_alone(monkeypatch, client):
    monkeypatch.setattr(simulation, "_BATCH_TRIALS", 500)
    grid = {"jump_probability": [0.01, 0.2], "lapse": [0, 0.1, 0.5]}
    here = dx.context.simulate(REVERSAL, runs=25, seed=1, **grid)
    assert here["action"].dims == ("jump_probability", "lapse", "run", "trial")
    there = dx.context.simulate(REVERSAL, runs=25, seed=1, client=client, **grid)
    xr.testing.assert_identical(here, there)
    point = {"jump_probability": 0.2, "lapse": 0.1}
    fewer = dx.context.simulate(REVERSAL, runs=14, seed=1, **point)["action"].values
    assert (here["action"].sel(point)[:14].values == fewer).all()
    assert len(np.unique(fewer, axis=0)) == 14
    assert (dx.context.simulate(REVERSAL, runs=14, seed=2, **point)["action"] != fewer).any()


def test_blocks_in_toml_equal_arrays(tmp_path):
    (file := tmp_path / "task.toml").write_text(
        "repeat = 2\nreward = 2\n[[block]]\ntrials = 2\nprobability = [1, 0.5]\n"
        "[[block]]\ntrials = 1\nprobability = [0, 1]\nreward = [3, 5]\ndelay = 7\n",
        encoding="utf-8-sig",
    )
    probability, reward = [[1, 0.5], [1, 0.5], [0, 1]] * 2, [[2, 2], [2, 2], [3, 5]] * 2
    runs = dx.context.simulate(probability, reward, 5, delay=[0, 0, 7] * 2)
    xr.testing.assert_identical(dx.context.simulate(file, runs=5), runs)
    assert runs["session"].values.tolist() == [1, 1, 2, 2, 2, 3]


def test_labelled_arrays_are_read_by_their_names():
    probability = xr.DataArray([[1, 1], [0, 0]], dims=("arm", "trial"))
    runs = dx.context.simulate(probability, xr.DataArray([2, 3], dims="trial"), 1)
    assert runs["probability"].values.tolist() == [[1, 0], [1, 0]]
    assert runs["reward_size"].values.tolist() == [[2, 2], [3, 3]]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ([0.8, 0.2], {}, "a row for each trial"),
        ([[80, 20]], {}, "80% as 0.8"),
        ([[1, np.nan]], {}, "missing or infinite"),
        ([[1, 0], [1]], {}, "rows of one length"),
        (REVERSAL, {"reward": [1, 2, 3]}, "fit the shape"),
        (REVERSAL, {"reward": 1e9}, "the limit is"),
        (REVERSAL, {"runs": 0}, "runs must be"),
        (REVERSAL, {"runs": 10**9}, "in parts"),
        (REVERSAL, {"jump_probability": [0.1, 2]}, "from 0 to 1"),
        (REVERSAL, {"concentration": np.nan}, "concentration must be"),
        ([{"trails": 5, "probability": [1, 0]}], {}, "block 1 trails"),
        ([{"trials": 10**12, "probability": [1, 0]}], {}, "The limits are"),
        ([{"trials": 5, "probability": p} for p in ([1, 0], [1, 0, 0])], {}, "Block 2"),
        ("absent.toml", {}, "Cannot read the schedule"),
    ],
)
def test_bad_input_is_named(given, options, message):
    with pytest.raises(dx.InputError, match=message):
        dx.context.simulate(given, **options)


@pytest.mark.parametrize("arms", [2, 3])
def test_runs_are_read_as_animals(arms):
    blocks = [{"trials": 30, "probability": p, "delay": 5} for p in np.eye(arms).tolist()]
    runs = dx.context.simulate(blocks, runs=2, lapse=[0.1, 0.2])
    options = runs.attrs.get("options")
    animals = dict(dx.split_animals(dx.read_trials(runs, options=options)))
    assert len(animals) == 4
    own, run = animals["agent_1_0"], runs.sel(lapse=0.2, run=0)
    for read, made in {"choice": "action", "reward": "reward", "trial_session": "session"}.items():
        assert (own[read].values == run[made].values).all()
    assert (dx.read_trials(run, options=options)["choice"].values == run["action"].values).all()
    assert dx.context.log_likelihood(run, lapse=0.2) > -run.sizes["trial"] * np.log(arms)
