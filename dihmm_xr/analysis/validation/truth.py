"""The true weights of a simulated animal, for any features and any model."""

import numpy as np
import xarray as xr
from numpy.random import Generator

from dihmm_xr.analysis.validation.scenarios import CURVE_FEATURES, Scenario
from dihmm_xr.posterior.predictions import Design, output_probabilities
from dihmm_xr.schema.draws import knot_starts
from dihmm_xr.schema.trials import choice_outputs, option_names
from dihmm_xr.settings.model import ModelSettings

LEARNING_STEP = 0.0311**0.5  # a session, as in the paper
WALK_VARIANCE = 0.01
RT_SPREAD = 0.3  # of the states' typical log times

_CANDIDATES, _PROBES, _DRIVE_SIZE = 200, 500, 2.0


def draw_weights(
    scenario: Scenario,
    trials: xr.Dataset,
    trial_state: np.ndarray,
    model: ModelSettings,
    rng: Generator,
) -> np.ndarray:
    """The weights on each trial, over (trial, output, feature)."""
    design = Design.of(trials, knot_starts(trials, model))
    if scenario.drift == "prior":
        variances = _prior_variances(trials, model)[:, None] * _scales(trials, model)[:, None]
        weights = _walk(design, trial_state, variances, rng)
    else:
        weights = _first_weights(scenario, trials, design, model, rng)[trial_state]
        weights = _drifted(weights, scenario, design, trial_state, rng)
    return _centred(weights, trials, model)


def draw_unused(trials: xr.Dataset, model: ModelSettings, count: int, rng: Generator) -> np.ndarray:
    """Weights of labels that no trial has, from the prior, over (label, output, feature)."""
    spread = np.sqrt(model.initial_variance * _scales(trials, model))[:, None]
    weights = spread * rng.normal(size=(count, len(spread), trials.sizes["feature"]))
    return _centred(weights, trials, model)


def _centred(weights: np.ndarray, trials: xr.Dataset, model: ModelSettings) -> np.ndarray:
    """The options' weights sum to 0, and the times lie about the animal's own."""
    if (count := len(option_names(trials))) > 2:
        weights[:, :count] -= weights[:, :count].mean(axis=1, keepdims=True)
    if model.reaction_times:
        weights[:, -1, trials["feature"].values == "bias"] += _typical_log_time(trials)
    return weights


def _choice_scale(num_options: int) -> float:
    """The variance of an output's weights, as a multiple of the one that the settings state."""
    return 1.0 if num_options == 2 else 0.5


def _scales(trials: xr.Dataset, model: ModelSettings) -> np.ndarray:
    count = len(option_names(trials))
    choice = [_choice_scale(count)] * choice_outputs(count)
    return np.array(choice + [model.rt_variance_ratio] * model.reaction_times)


def _prior_variances(trials: xr.Dataset, model: ModelSettings) -> np.ndarray:
    """Over (step, feature): of the first weights, between sessions, and at a knot."""
    names = trials["feature"].values
    first, drift, knot = (
        np.array([given.get(name, 0) if isinstance(given, dict) else given for name in names])
        for given in (model.initial_variance, model.drift_variance, model.knot_variance)
    )
    return np.stack([first, drift, knot * (drift > 0)])


def _walk(
    design: Design, trial_state: np.ndarray, variances: np.ndarray, rng: Generator
) -> np.ndarray:
    """A state steps in the sessions that use it. `variances` are over (step, output, feature)."""
    weights = np.empty((len(trial_state), *variances.shape[1:]))
    cells = np.stack([design.session, design.knot], axis=1)
    for state in np.unique(trial_state):
        own = trial_state == state
        used = np.isin(design.session, design.session[own])
        places, index = np.unique(cells[used], axis=0, return_inverse=True)
        step = np.append(0, np.where(places[1:, 1] == 0, 1, 2))
        weights[own] = rng.normal(0, np.sqrt(variances[step])).cumsum(axis=0)[index[own[used]]]
    return weights


def _drifted(
    weights: np.ndarray, scenario: Scenario, design: Design, trial_state: np.ndarray, rng: Generator
) -> np.ndarray:
    if scenario.drift == "none":
        return weights
    if scenario.drift == "walk":
        variances = np.zeros((3, *weights.shape[1:]))
        variances[1] = WALK_VARIANCE
        return weights + _walk(design, trial_state, variances, rng)
    time = design.session.astype(float)
    if scenario.drift == "learning_by_trial":
        first = np.searchsorted(design.session, design.session)
        time += (design.trial - first) / np.bincount(design.session)[design.session]
    return weights * np.minimum(time * LEARNING_STEP / np.abs(weights).max(), 1)[:, None, None]


def _first_weights(
    scenario: Scenario, trials: xr.Dataset, design: Design, model: ModelSettings, rng: Generator
) -> np.ndarray:
    """Over (state, output, feature): the scenario's own curves, if the task can express them."""
    names = trials["feature"].values
    if design.num_options == 2 and {*CURVE_FEATURES} - {"perseveration"} <= {*names}:
        curves = np.array([state.curve for state in scenario.states], float)
        weights = (curves @ (np.array(CURVE_FEATURES)[:, None] == names))[:, None]
    else:
        weights = _far_apart(len(scenario.states), design, rng)
    if not model.reaction_times:
        return weights
    pace = rng.normal(0, RT_SPREAD, (len(weights), 1, 1)) * (names == "bias")
    return np.concatenate([weights, pace], axis=1)


def _far_apart(count: int, design: Design, rng: Generator) -> np.ndarray:
    """Random weights of one strength, each in turn the one that chooses least like the others."""
    probes = design.features[rng.integers(len(design.features), size=_PROBES)].T
    candidates = rng.normal(size=(_CANDIDATES, choice_outputs(design.num_options), len(probes)))
    size = np.sqrt(((candidates @ probes) ** 2).mean(axis=(1, 2), keepdims=True))
    candidates *= _DRIVE_SIZE * _choice_scale(design.num_options) ** 0.5 / np.maximum(size, 0.1)
    choices = output_probabilities(candidates @ probes, design.num_options)
    chosen, distance = [0], np.full(_CANDIDATES, np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, np.abs(choices - choices[chosen[-1]]).mean(axis=(1, 2)))
        chosen.append(int(distance.argmax()))
    return candidates[chosen]


def _typical_log_time(trials: xr.Dataset) -> float:
    times = trials["rt"].values if "rt" in trials else np.ones(1)
    return float(np.log(np.median(times[times > 0]))) if (times > 0).any() else 0.0
