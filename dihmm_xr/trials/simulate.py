"""Animals with known states, trained on IBL's shaping protocol."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dihmm_xr.errors import InputError
from dihmm_xr.settings.features import FeatureSettings
from dihmm_xr.trials.regressors import IBL_STEEPNESS, squash

Schedule = Sequence[Sequence[tuple[int, int]]]

PHASES = (
    (1.0, 0.5),
    (1.0, 0.5, 0.25),
    (1.0, 0.5, 0.25, 0.125),
    (1.0, 0.5, 0.25, 0.125, 0.0625),
    (1.0, 0.5, 0.25, 0.125, 0.0625, 0.0),
    (1.0, 0.25, 0.125, 0.0625, 0.0),
)
EARNED_PHASES = 2  # These end on performance, the later ones after a number of trials.
PHASE_TRIALS = 200
CRITERION, CRITERION_TRIALS = 0.8, 50
EASY_CONTRAST = 0.5
BIAS_TRIALS = 10


class Shaping:
    """The rig: it adds harder contrasts as the animal improves, and works against a bias."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.phase = self.phase_trials = 0
        self.outcomes: dict[tuple[int, float], deque[bool]] = defaultdict(
            lambda: deque(maxlen=CRITERION_TRIALS)
        )
        self.start_session()

    def start_session(self) -> None:
        self.responses: deque[bool] = deque(maxlen=BIAS_TRIALS)
        self.repeat: float | None = None

    def present(self) -> tuple[int, float, float]:
        """The next side (+1 is right) and contrast, and the probability that left had."""
        contrasts, p_left = PHASES[self.phase], 0.5
        contrast = contrasts[self.rng.integers(len(contrasts))]
        if self.repeat is not None:
            # An easy error brings the contrast back, more often on the side that the animal shuns.
            rightward = sum(self.responses) / len(self.responses)
            contrast, p_left = self.repeat, (1 + math.erf((rightward - 0.5) * math.sqrt(2))) / 2
        return (-1 if self.rng.random() < p_left else 1), contrast, p_left

    def record(self, side: int, contrast: float, response: int) -> None:
        """Take in the response to a stimulus: +1 right, -1 left, 0 none."""
        if response:
            self.responses.append(response > 0)
        self.repeat = contrast if response == -side and contrast >= EASY_CONTRAST else None
        self.outcomes[side, contrast].append(response == side)
        self.phase_trials += 1
        if self.phase < len(PHASES) - 1 and self._phase_is_over():
            self.phase, self.phase_trials = self.phase + 1, 0

    def _phase_is_over(self) -> bool:
        if self.phase >= EARNED_PHASES:
            return self.phase_trials >= PHASE_TRIALS
        kinds = [self.outcomes[side, size] for side in (-1, 1) for size in PHASES[self.phase]]
        return all(sum(outcomes) >= CRITERION * CRITERION_TRIALS for outcomes in kinds)


def simulate_animal(
    weights: ArrayLike,
    schedule: Schedule,
    *,
    name: str = "simulated",
    miss_rate: float = 0.0,
    seed: int | np.random.Generator = 0,
) -> pd.DataFrame:
    """Train an animal whose states are known on IBL's shaping protocol.

    Parameters
    ----------
    weights
        Over (state, feature), or (state, session, feature) for states that drift. The features are
        `stimulus_left`, `stimulus_right`, `perseveration` and `bias`; positive favours right.
    schedule
        For each session, its segments as (state, number of trials). States count from 1.
    name
        The animal's name.
    miss_rate
        The probability of no response on a trial.
    seed
        The same seed gives the same animal.

    Returns
    -------
    pandas.DataFrame
        IBL's columns in IBL's coding, and `true_state`.

    Examples
    --------
    >>> naive, expert = [0, 0, 0.5, 1], [-3, 3, 0.2, 0]
    >>> len(simulate_animal([naive, expert], [[(1, 200)], [(1, 100), (2, 300)]]))
    600
    """
    paths = _weight_paths(np.asarray(weights, dtype=float), schedule)
    rig, rows = Shaping(np.random.default_rng(seed)), []
    for session, segments in enumerate(schedule):
        states = [state for state, length in segments for _ in range(length)]
        trials = _run_session(rig, paths[np.array(states, dtype=int) - 1, session], miss_rate)
        rows += [(name, session + 1, *row, at) for row, at in zip(trials, states, strict=True)]
    ibl_columns = ["choice", "contrastLeft", "contrastRight", "feedbackType", "probabilityLeft"]
    return pd.DataFrame(rows, columns=["subject", "session", *ibl_columns, "true_state"])


def _weight_paths(weights: np.ndarray, schedule: Schedule) -> np.ndarray:
    if weights.shape[1:] not in ((4,), (len(schedule), 4)) or not np.isfinite(weights).all():
        raise InputError(
            f"weights must be finite, of shape (states, 4) or (states, {len(schedule)}, 4)."
        )
    segments = [segment for session in schedule for segment in session]
    if not all(1 <= state <= len(weights) and length > 0 for state, length in segments):
        raise InputError(f"A segment is (state from 1 to {len(weights)}, trials from 1).")
    shape = (len(weights), len(schedule), 4)
    return np.broadcast_to(weights.reshape(len(weights), -1, 4), shape)


def _run_session(rig: Shaping, weights: np.ndarray, miss_rate: float) -> Iterator[tuple]:
    kept, history = math.exp(-FeatureSettings().perseveration_decay), 0.0
    rig.start_session()
    for left, right, perseveration, bias in weights:
        side, contrast, p_left = rig.present()
        logit = (right if side > 0 else left) * squash(contrast, IBL_STEEPNESS)
        response = 1 if logit + perseveration * history + bias > rig.rng.logistic() else -1
        response *= rig.rng.random() >= miss_rate
        rig.record(side, contrast, response)
        history = kept * history + (1 - kept) * response
        contrasts = (np.nan, contrast) if side > 0 else (contrast, np.nan)
        yield -response, *contrasts, 1 if response == side else -1, round(p_left, 3)


_LEFT_BIASED, _RIGHT_BIASED = (0.0, 0.0, 0.3, -1.7), (0.0, 0.0, 0.3, 1.7)
_SEES_LEFT, _SEES_RIGHT = (-2.8, 0.1, 0.3, -0.3), (-0.1, 2.8, 0.3, 0.3)
_EXPERT = (-3.8, 3.8, 0.2, 0.0)
# As in the model, a state lasts about as long each time, unless its session ends first.
# fmt: off
_DEMO: dict[str, tuple[list[tuple[float, ...]], Schedule]] = {
    "sim_1": (
        [_RIGHT_BIASED, _SEES_LEFT, _EXPERT],
        [[(1, 280)], [(1, 300)], [(1, 310), (2, 200)], [(2, 450)], [(2, 420)], [(3, 500)],
         [(3, 520)]],
    ),
    "sim_2": (
        [_RIGHT_BIASED, _LEFT_BIASED, _SEES_RIGHT, _EXPERT],
        [[(1, 260)], [(1, 280), (2, 140)], [(2, 400)], [(3, 420)], [(3, 460)], [(4, 480)],
         [(4, 500)], [(4, 450)]],
    ),
    "sim_3": (
        [_LEFT_BIASED, _SEES_RIGHT, _EXPERT],
        [[(1, 320)], [(1, 360)], [(2, 400)], [(2, 440)], [(3, 420)], [(3, 440), (2, 260)]],
    ),
}
# fmt: on


def demo_cohort(seed: int = 0) -> pd.DataFrame:
    """Three animals that pass through the three stages, each with a switch inside a session.

    Returns
    -------
    pandas.DataFrame
        The tables of `simulate_animal`, one below the other.
    """
    streams = np.random.default_rng(seed).spawn(len(_DEMO))
    animals = [
        simulate_animal(*_DEMO[name], name=name, miss_rate=0.005, seed=stream)
        for name, stream in zip(_DEMO, streams, strict=True)
    ]
    return pd.concat(animals, ignore_index=True)
