"""Known states, old and new, are found in sessions that the fit has not seen."""

import numpy as np
import pytest
from scipy.special import log_expit

import dihmm_xr as dx
from dihmm_xr.settings.settings import PRESETS
from tests.forecast.support import BIASED, CONTRARY, EXPERT, fitted

EARLY = [[(1, 300)], [(1, 120), (2, 180)], [(2, 300)], [(2, 170), (1, 130)]]
LATE = [[(2, 150), (1, 150)], [(3, 300)], [(3, 140), (2, 160)]]
OPTIONS = ["a", "b", "c"]


def three_options():
    weights = np.zeros((3, 3, 7))
    weights[0, 0, -1], weights[1, :, :3], weights[2, 2, -1] = 3, 3 * np.eye(3), 3
    return weights


def same_choices(times):
    return {"weights": [EXPERT] * 3, "rt_weights": np.outer(times, [0, 0, 0, 1])}


MODELS = {
    "default": ({"weights": [BIASED, EXPERT, CONTRARY]}, {}),
    "extended": (
        {"weights": [BIASED, EXPERT, CONTRARY]},
        PRESETS["extended"]["model"],
    ),
    "three options": ({"weights": three_options(), "options": OPTIONS}, {"options": OPTIONS}),
    "times alone": (same_choices([-1, 0.5, 2.5]), {"reaction_times": True}),
}


@pytest.mark.parametrize("model", MODELS)
def test_old_states_are_recognised_and_a_new_one_is_noticed(model, tmp_path):
    animal, options = MODELS[model]
    table = dx.simulate_animal(schedule=EARLY + LATE, miss_rate=0.02, seed=1, **animal)
    study = fitted(tmp_path / "fit.zarr", table.query("session <= 4"), **options)
    result = study.apply(table, particles=1024)
    early, truth = study.sel("simulated").compute(), result["true_state"].values
    for state in (1, 2):
        own = np.unique(
            early["trial_state"][early["true_state"].values == state], return_counts=True
        )
        known = own[0][own[1] > 50]
        assert result["p_state"].sel(state=known).sum("state")[truth == state].mean() > 0.75
    assert result["p_new"][truth == 3].mean() > 0.9
    assert result["p_new"][truth != 3].mean() < 0.2


def test_the_forecast_comes_near_the_true_weights_and_does_not_beat_them(tmp_path):
    weights = np.array([BIASED, EXPERT, CONTRARY])
    table = dx.simulate_animal(weights, EARLY + 3 * LATE, seed=2)
    result = fitted(tmp_path / "fit.zarr", table.query("session <= 4")).apply(table, particles=512)
    drive = (result["features"].values * weights[result["true_state"].values - 1]).sum(axis=1)
    best = -log_expit(drive * (2 * result["choice"].values - 1)).mean()
    assert best < result["score"].mean() < best + 0.05
    missed = result["choice"] - result["forecast"].sel(option="right")
    assert abs(missed.mean()) < 0.02
