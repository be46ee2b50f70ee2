import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_expit

from dihmm_xr.kernels.arrays import zeros
from dihmm_xr.kernels.emission import CHUNK, add_summary, log_likelihood
from dihmm_xr.kernels.lanes import exp, load, log, store, width
from dihmm_xr.kernels.model import observe
from dihmm_xr.kernels.quadratics import allocate_forms, blur
from tests.kernels.compiled import compiled

seeds = st.integers(0, 2**32 - 1)


@compiled
def exp_and_log(values, results):
    for index in range(0, len(values), width(values)):
        store(results, (0, index), exp(load(values, index)))
        store(results, (1, index), log(load(results, (0, index))))


@pytest.mark.parametrize(("dtype", "reach"), [(np.float32, 80), (np.float64, 700)])
def test_exp_and_log_are_right_to_rounding(dtype, reach):
    values = np.linspace(-reach, reach, 4096, dtype=dtype)
    results, eps = zeros(2, len(values), dtype=dtype), np.finfo(dtype).eps
    exp_and_log(values, results)
    np.testing.assert_allclose(results[0], np.exp(values.astype(float)), rtol=3 * eps)
    np.testing.assert_allclose(results[1], values, rtol=3 * eps, atol=3 * eps)


def random_trials(seed, num_trials, num_features):
    rng = np.random.default_rng(seed)
    features, choice = rng.normal(size=(num_trials, num_features)), rng.integers(-1, 2, num_trials)
    observations = observe(features, choice, np.array([0, num_trials]))
    return observations, rng.integers(num_trials), rng.normal(size=num_features)


exact_log_likelihood, summarise, blurred = map(compiled, (log_likelihood, add_summary, blur))


@given(seeds, st.integers(1, 1500), st.integers(1, 9), st.sampled_from([0.1, 2.0, 50.0, 1000.0]))
def test_log_likelihood_of_any_stretch(seed, num_trials, num_features, scale):
    observations, start, weights = random_trials(seed, num_trials, num_features)
    expected = log_expit(scale * weights @ observations.signed[:, start:num_trials]).sum()
    found = exact_log_likelihood(observations.signed, start, num_trials, scale * weights)
    assert found == pytest.approx(expected, rel=1e-12, abs=1e-11)


@given(seeds, st.integers(1, 1500), st.integers(1, 9))
def test_summary_has_the_value_slope_and_curvature(seed, num_trials, num_features):
    observations, start, weights = random_trials(seed, num_trials, num_features)
    form, scratch = allocate_forms(num_features=num_features), zeros(3, CHUNK, dtype=np.float32)
    summarise(observations.signed_single, start, num_trials, weights, form, scratch)
    signed, point = observations.signed[:, start:num_trials], np.append(weights, 1)
    chance, form = expit(weights @ signed), form[:, : num_features + 1]
    close = {"atol": 1e-4 * (num_trials + 10), "rtol": 0}
    np.testing.assert_allclose(-point @ form @ point / 2, np.log(chance).sum(), **close)
    np.testing.assert_allclose(-form[:-1] @ point, signed @ (1 - chance), **close)
    np.testing.assert_allclose(form[:-1, :-1], signed * chance * (1 - chance) @ signed.T, **close)


@given(seeds, st.integers(1, 12))
def test_blur_is_a_gaussian_convolution(seed, size):
    rng = np.random.default_rng(seed)
    root, variances = rng.normal(size=(size + 1, size + 3)), rng.choice([0.0, 0.04, 8.0], size)
    before, (form, steps) = root @ root.T, allocate_forms(2, num_features=size)
    form[:, : size + 1] = before
    blurred(form, variances, steps)
    widening = np.eye(size + 1) + before * np.append(variances, 0)
    expected = np.linalg.solve(widening, before)
    expected[-1, -1] += np.linalg.slogdet(widening)[1]
    np.testing.assert_allclose(form[:, : size + 1], expected, atol=1e-8)
