"""From weights to the probabilities of the options, for any model, on bare arrays.

A *drive* is features times weights, with one number for each output. Two choices have one output,
the log odds of right. More have one for each option. A last one may be the log reaction time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax

from dihmm_xr.schema.trials import choice_outputs, option_names


def log_probabilities(drive: np.ndarray, num_options: int) -> np.ndarray:
    """Over (..., option), from drives over (..., output). Two options are left and right."""
    if num_options == 2:
        return log_expit(np.stack([-drive[..., 0], drive[..., 0]], axis=-1))
    return log_softmax(drive[..., :num_options], axis=-1)


def output_probabilities(drive: np.ndarray, num_options: int) -> np.ndarray:
    """Of right alone or of each option, from drives over (..., output, trial). Quick, for means."""
    drive = drive[..., : choice_outputs(num_options), :]
    if num_options == 2:
        return 0.5 + 0.5 * np.tanh(0.5 * drive)  # It cannot overflow, and NumPy vectorises it.
    odds = np.exp(drive - drive.max(axis=-2, keepdims=True))
    return odds / odds.sum(axis=-2, keepdims=True)


def knots_of(group: xr.Dataset) -> np.ndarray:
    """The first trial of each knot of a `posterior` or of `states`, from 1 within a session."""
    return group["knot"].to_numpy() if "knot" in group.coords else np.ones(1, int)


@dataclass(frozen=True)
class Design:
    """Some of an animal's trials, and where their weights are in a draw. Places count from 0.

    Its methods take `labels` over (draw, trial), for all of the animal's trials, and `weights`
    over (draw, label, session, knot, output, feature), as `Chain.advance` gives them.
    """

    features: np.ndarray
    trial: np.ndarray
    session: np.ndarray
    knot: np.ndarray
    num_options: int

    @classmethod
    def of(cls, trials: xr.Dataset, knots: ArrayLike = (1,)) -> Self:
        """All of an animal's trials, with `knots_of(posterior)` or `knot_starts(trials, model)`."""
        session = trials["trial_session"].to_numpy().astype(np.intp) - 1
        trial = np.arange(len(session))
        in_session = trial - np.searchsorted(session, session) + 1
        knot = np.searchsorted(np.asarray(knots), in_session, side="right") - 1
        features = trials["features"].transpose("trial", "feature").to_numpy()
        return cls(features, trial, session, knot, len(option_names(trials)))

    def subset(self, chosen: np.ndarray | slice) -> Self:
        """Those trials alone, by a mask or by their places."""
        names = ("features", "trial", "session", "knot")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def weights(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weights that hold on each trial, over (draw, trial, output, feature)."""
        draws = np.arange(len(labels))[:, None]
        return weights[draws, labels[:, self.trial], self.session, self.knot]

    def drives(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Over (draw, trial, output)."""
        drives = np.empty((len(labels), weights.shape[-2], len(self.trial)))
        for stretch, draw, holds, drive in self._by_label(labels, weights):
            first = np.searchsorted(draw, np.arange(len(labels)))
            drives[..., stretch] = np.add.reduceat(drive * holds, first)
        return drives.swapaxes(1, 2)

    def log_probabilities(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Over (draw, trial, option), with the options in the order that `choice` indexes."""
        return log_probabilities(self.drives(labels, weights), self.num_options)

    def summed_probabilities(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`output_probabilities` summed over the draws, over (trial, output)."""
        totals = np.empty((choice_outputs(self.num_options), len(self.trial)))
        for stretch, _, holds, drive in self._by_label(labels, weights):
            totals[:, stretch] = (output_probabilities(drive, self.num_options) * holds).sum(axis=0)
        return totals.T

    def _by_label(
        self, labels: np.ndarray, weights: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """For each stretch of one knot, a row for each (draw, label) that its session uses.

        Those are few, so a product for all of them is quicker than looking up each trial's weights.
        """
        features = self.features.astype(weights.dtype)
        starts = np.flatnonzero(np.diff(self.session * weights.shape[3] + self.knot, prepend=-1))
        labels = labels.take(self.trial, axis=1)
        for start, end in pairwise([*starts, len(self.trial)]):
            held = weights[:, :, self.session[start], self.knot[start]]
            draw, label = np.nonzero(~np.isnan(held[..., 0, 0]))
            drive = held[draw, label].reshape(-1, held.shape[-1]) @ features[start:end].T
            holds = labels[draw, start:end] == label[:, None].astype(labels.dtype)
            yield slice(start, end), draw, holds[:, None], drive.reshape(len(draw), -1, end - start)
