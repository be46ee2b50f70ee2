import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dihmm_xr.errors import InputError
from dihmm_xr.posterior.diagnostics import diagnose, diagnose_as_paper
from dihmm_xr.posterior.verdicts import crowding_advice
from dihmm_xr.schema.draws import MONITORED

pytestmark = pytest.mark.filterwarnings("error")


def stats(shape=(4, 500), **replaced):
    rng = np.random.default_rng(1)
    traces = {name: rng.normal(size=shape) for name in MONITORED} | replaced
    return xr.Dataset({name: (("chain", "draw"), trace) for name, trace in traces.items()})


def test_independent_draws_converge_with_the_numbers_of_arviz():
    found, trace = diagnose(stats().chunk(chain=1)), stats()["log_gamma"].values
    assert found.attrs["verdict"] == "converged"
    assert found["rhat"].sel(statistic="log_gamma") == array_stats.rhat(trace)
    assert found["ess"].sel(statistic="log_gamma") == array_stats.ess(trace)
    assert (found.attrs["rhat"], found.attrs["ess"]) == (found["rhat"].max(), found["ess"].min())


@pytest.mark.parametrize(("shift", "verdict"), [(0.5, "fair"), (2, "unconverged")])
def test_one_chain_apart_lowers_the_verdict(shift, verdict):
    apart = stats()
    apart["largest_state"][0] += shift
    assert diagnose(apart).attrs["verdict"] == verdict


def test_a_chain_with_another_spread_is_found():
    wide = stats()
    wide["largest_state"][0] *= 5
    assert diagnose(wide).attrs["verdict"] == "unconverged"


def test_a_statistic_that_never_changes_counts_as_converged():
    found = diagnose(stats(states_over_20=np.full((4, 500), 2)))
    assert found["rhat"].sel(statistic="states_over_20") == 1
    assert found.attrs["verdict"] == "converged"


def test_chains_stuck_at_different_constants_are_unconverged():
    found = diagnose(stats(states_over_20=np.repeat([[1], [1], [1], [2]], 500, axis=1)))
    assert (found.attrs["verdict"], found.attrs["rhat"]) == ("unconverged", np.inf)


def test_counts_that_fold_to_a_constant_or_rarely_change_converge():
    even = np.random.default_rng(2).permutation(np.arange(2000) % 2).reshape(4, 500)
    rare = np.ones((4, 500))
    rare[2, 17] = 2
    assert diagnose(stats(states_over_20=even, states_over_10=rare)).attrs["verdict"] == "converged"


@pytest.mark.parametrize("draws", [0, 1, 3, 7])
def test_very_short_chains_are_unconverged(draws):
    assert diagnose(stats((4, draws))).attrs == {"verdict": "unconverged", "rhat": np.inf, "ess": 0}


def test_a_single_chain_is_at_best_fair():
    assert diagnose(stats((1, 2001))).attrs["verdict"] == "fair"


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 2)))
def test_nothing_is_ever_nan(trace):
    found = diagnose(stats(trace.shape, **dict.fromkeys(MONITORED, trace)))
    assert found.attrs["verdict"] in ("converged", "fair", "unconverged")
    assert not found.to_dataarray().isnull().any()


def test_the_papers_rule_drops_the_stray_chain_and_no_other():
    stray = stats((6, 300), states_over_20=np.ones((6, 300)))
    stray["largest_state"][4] += 3
    found = diagnose_as_paper(stray)
    assert found["kept"].values.tolist() == [True] * 4 + [False, True]
    assert found["rhat_kept"].max() < 1.05 < found["rhat_all"].max()
    plain = array_stats.rhat(np.exp(stray["log_alpha"].values), method="identity")
    assert found["rhat_all"].sel(statistic="alpha", variant="plain") == pytest.approx(plain)


def test_the_papers_rule_keeps_half_of_the_chains_and_needs_two():
    scattered = stats((8, 100))
    scattered["largest_state"] += 5 * scattered["chain"]
    assert diagnose_as_paper(scattered)["kept"].sum() == 4
    with pytest.raises(InputError, match="2 chains"):
        diagnose_as_paper(stats((1, 100)))


def test_crowded_labels_name_the_setting():
    assert "model.labels" in crowding_advice(0.6, 3)
    assert crowding_advice(0.0, 15) is None
    assert crowding_advice(1.0, 1) is None


def test_learned_variances_count_towards_the_verdict():
    agreeing = stats((4, 1000))
    apart = agreeing.assign(mean_log_variance=agreeing.log_alpha + np.c_[[0, 0, 0, 3]])
    assert diagnose(agreeing).attrs["verdict"] == "converged"
    assert diagnose(apart).attrs["verdict"] == "unconverged"
