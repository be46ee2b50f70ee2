"""Checks of one animal's states: their dependence on the cut, and whether two of them differ."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy import optimize, special, stats
from sklearn.metrics import adjusted_rand_score

from dihmm_xr.analysis.findings import along, described, listed
from dihmm_xr.analysis.statistics import CONFIDENCE
from dihmm_xr.errors import InputError
from dihmm_xr.posterior.arguments import settings_of
from dihmm_xr.posterior.blocks import as_samples
from dihmm_xr.posterior.clustering import check_mode
from dihmm_xr.posterior.linkage import consensus_at
from dihmm_xr.schema.states import UNASSIGNED
from dihmm_xr.schema.trials import NONE, RIGHT, option_names
from dihmm_xr.settings.settings import suggestion
from dihmm_xr.trials.levels import trial_levels

CUTS = (0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95)
MAX_CUTS = 50

_STIMULUS_SIGNS = {"stimulus": 1, "stimulus_left": -1, "stimulus_right": 1}


def cut_sensitivity(
    posterior: xr.Dataset, modes: xr.Dataset, cuts: Sequence[float] = CUTS, mode: int = 1
) -> xr.Dataset:
    """The states at several cuts of the linkage, and the mode's consistency matrix in bins."""
    check_mode(mode, modes.sizes["mode"])
    if not 1 <= np.size(cuts) <= MAX_CUTS:
        raise InputError(f"Give from 1 to {MAX_CUTS} cuts.")
    cuts = sorted({settings_of(modes, cut=cut).cut for cut in np.ravel(cuts).tolist()})
    core = np.flatnonzero(modes["core_mode"].values == mode)
    labels = as_samples(posterior["trial_label"])[core].compute()
    found = consensus_at(labels, settings_of(modes), cuts)
    states = xr.DataArray(found, {"cut": cuts, "trial": posterior["trial"].values})
    fitted = modes["mode_state"].sel(mode=mode).values
    agreement = states["cut"].copy(data=[adjusted_rand_score(fitted, each) for each in found])
    result = described(
        {
            "trial_state": (states, "The trial's state at this cut; 0 for none"),
            "n_states": (states.max("trial"), "States"),
            "coverage": ((states != UNASSIGNED).mean("trial"), "Share of trials in a state"),
            "agreement": (agreement, "Adjusted Rand index with the states at the fit's own cut"),
            "consistency": (
                _consistency(modes["shares"], core),
                "How often a trial of one bin shares its label with a trial of the other",
            ),
        }
    )
    rows = zip(cuts, result["n_states"].values, result["coverage"].values, strict=True)
    found_at = "; ".join(f"{cut:g}: {count} cover {share:.1%}" for cut, count, share in rows)
    return result.assign_attrs(
        analysis="cut_sensitivity",
        title="states against the cut",
        summary=f"States by cut. {found_at}.",
    )


def state_difference(
    trials: xr.Dataset,
    trial_state: np.ndarray,
    states: Sequence[int],
    features: Sequence[str] | None = None,
) -> xr.Dataset:
    """Test one logistic regression on two states' trials against one for each state."""
    if np.shape(states) != (2,) or states[0] == states[1]:
        raise InputError(f"`states` must be two different states, such as (1, 2), not {states!r}.")
    design, choice = _design(trials, features), trials["choice"].values
    usable = (choice != NONE) & (trial_state != UNASSIGNED)
    parts = [usable & (trial_state == state) for state in states]
    for state, part in zip(states, parts, strict=True):
        if not part.any():
            there = listed(np.unique(trial_state[usable]).tolist())
            raise InputError(
                f"State {state!r} has no choices in these sessions. These do: {there}."
            )
    result = _likelihood_ratio(design, choice, parts).merge(_proportions(trials, states, parts))
    summary = (
        "A regression for each state against one for both: D = {statistic:.2f}, df = {df:.0f}, "
        "p = {p_value:.2g}, McFadden's R2 = {pseudo_r2:.3f}. The states were found in these same "
        "choices, so p overstates the evidence."
    ).format(**{str(name): float(array) for name, array in result.items() if array.ndim == 0})
    title = "state {} against state {}".format(*states)
    return result.assign_attrs(analysis="state_difference", title=title, summary=summary)


def _consistency(shares: xr.DataArray, core: np.ndarray) -> xr.DataArray:
    """The trial-by-trial matrix averaged within bins, which is a product of the bins' shares."""
    by_bin = np.concatenate(as_samples(shares)[core].compute(), axis=1)
    bins = shares["bin"].values
    return xr.DataArray(by_bin @ by_bin.T / len(core), {"bin": bins, "other_bin": bins})


def _design(trials: xr.Dataset, features: Sequence[str] | None) -> np.ndarray:
    known = trials["feature"].values.tolist()
    signs = np.array([_STIMULUS_SIGNS.get(name, 0) for name in known])
    if features is None and signs.any():
        stimulus = trials["features"].values @ signs
        return np.column_stack([stimulus, np.ones(len(stimulus))])
    names = known if features is None else np.ravel(features).tolist()
    for name in names or [""]:
        if name not in known:
            raise InputError(f"There is no feature {name!r}. {suggestion(str(name), known)}")
    return trials["features"].sel(feature=names).values


def _likelihood_ratio(
    design: np.ndarray, choice: np.ndarray, parts: list[np.ndarray]
) -> xr.Dataset:
    both = parts[0] | parts[1]
    chosen = choice[:, None] == np.unique(choice[both])
    fits = [_regression(design[part], chosen[part]) for part in (both, *parts)]
    (joint, fewer), (split, more) = fits[0], np.sum(fits[1:], axis=0)
    statistic, freedom = max(2 * (split - joint), 0), int(more - fewer)
    return described(
        {
            "statistic": (statistic, "Twice the gain in log-likelihood"),
            "df": (freedom, "Its degrees of freedom"),
            "p_value": (stats.chi2.sf(statistic, freedom), "From the chi-squared law"),
            "pseudo_r2": (
                statistic / (-2 * joint) if joint < 0 else np.nan,
                "McFadden's, of the split regression against the joint one",
            ),
        }
    )


def _regression(design: np.ndarray, chosen: np.ndarray) -> tuple[float, int]:
    """The greatest log-likelihood of a softmax regression, and its number of free weights.

    Where the choices are separable, the weights grow until the likelihood stops rising.
    """
    # An orthogonal basis makes the search indifferent to units, and drops what is collinear.
    rank = int(np.linalg.matrix_rank(design))
    basis = np.linalg.svd(design, full_matrices=False)[0][:, :rank] * np.sqrt(len(design))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = special.log_softmax(basis @ weights.reshape(rank, chosen.shape[1]), axis=1)
        return -log_p[chosen].sum(), (basis.T @ (np.exp(log_p) - chosen)).ravel()

    start = np.zeros(rank * chosen.shape[1])
    if not rank:
        return -loss(start)[0], 0
    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-13})
    return -best.fun, rank * (chosen.shape[1] - 1)


def _proportions(trials: xr.Dataset, states: Sequence[int], parts: list[np.ndarray]) -> xr.Dataset:
    """Right choices at each stimulus; without a stimulus, the choices of each option."""
    choice, state = trials["choice"].values, along("state", states)
    if "stimulus" in trials.coords and "option" not in trials.coords:
        column = along("stimulus", trials["stimulus"].values)
        cases = trial_levels(trials)[:, None] == np.arange(len(column))
        hits = cases & (choice == RIGHT)[:, None]
    else:
        column = along("option", option_names(trials))
        hits = choice[:, None] == np.arange(len(column))
        cases = np.ones_like(hits)
    count, total = (
        xr.DataArray([table[part].sum(axis=0) for part in parts], [state, column])
        for table in (hits, cases)
    )
    total, tail = total.where(total > 0), (1 - CONFIDENCE) / 2
    lower = xr.apply_ufunc(stats.beta.ppf, tail, count, total - count + 1).where(count != 0, 0)
    upper = xr.apply_ufunc(stats.beta.isf, tail, count + 1, total - count).where(count != total, 1)
    return described(
        {
            "n": (state.copy(data=[part.sum() for part in parts]), "Choices of the state"),
            "proportion": (count / total, "Share of them to the right, or of the option"),
            "lower": (lower.where(total > 0), "Lower end of its exact 95% interval"),
            "upper": (upper, "Upper end of its exact 95% interval"),
        }
    )
