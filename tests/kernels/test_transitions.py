import numpy as np
import pytest

from dihmm_xr.kernels.transitions import allocate_urn, draw_rows, update_popularity
from tests.kernels.compiled import compiled
from tests.kernels.generative import small_prior


@compiled
def sample_popularity(prior, urn, saved, draws, rng):
    for index in range(len(draws)):
        update_popularity(prior, urn, saved, rng)
        for label in range(prior.num_labels):
            draws[index, label] = np.exp(urn.hyper[label])


def test_beta_is_not_treated_as_conjugate():
    prior, draws = small_prior(), np.empty((100_000, 3))
    urn, counts = allocate_urn(prior), np.array([[0, 6, 5], [7, 0, 0], [4, 1, 0]])
    urn.counts[:3] = np.column_stack([counts, counts.sum(axis=1)])
    urn.hyper[:] = np.log([1 / 3, 1 / 3, 1 / 3, 2, 3])
    sample_popularity(prior, urn, np.zeros(5), draws, np.random.default_rng(0))
    # By quadrature over the simplex; table counts and a Dirichlet draw give 0.442 for the first.
    assert draws.mean(axis=0) == pytest.approx([0.493, 0.317, 0.190], abs=0.004)


def test_a_vanishing_alpha_gives_each_row_one_successor_by_beta():
    urn, rng, rows = allocate_urn(small_prior()), np.random.default_rng(0), np.zeros((4000, 4, 3))
    urn.hyper[:] = *np.log([0.5, 0.4, 0.1]), -1000, 0
    urn.log_rest[:] = np.log([0.5, 0.6, 0.9])
    redraw = compiled(draw_rows)
    for log_rows in rows:
        redraw(urn, log_rows, rng)
    assert set(np.exp(rows[:, :3]).ravel()) == {0, 1}
    assert np.exp(rows[:, 0]).mean(axis=0) == pytest.approx([0, 0.8, 0.2], abs=0.02)
