"""The diHMM's priors."""

from typing import Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from dihmm_xr.settings.base import Section

MAX_LABELS = 64
MAX_DURATION_SHAPE = 5_000
# Without it, states would take turns from trial to trial to mimic the shape of the times' law.
TIMED_MEAN_DURATION = 100.0


class ModelSettings(Section):
    """The joint distribution that each animal is fitted with."""

    labels: int = Field(default=15, ge=1, le=MAX_LABELS)
    """The most states that one draw can use (the weak limit L)."""
    drift_variance: NonNegativeFloat | dict[str, NonNegativeFloat] = 0.04
    """Variance of a weight's step between sessions of its state; one value, or one a feature."""
    knot_spacing: NonNegativeInt = 0
    """Trials between the knots at which weights also step within a session; 0 for no knots."""
    knot_variance: NonNegativeFloat | dict[str, NonNegativeFloat] = 0.01
    """Variance of a step at a knot. A weight with a `drift_variance` of 0 takes none."""
    learn_drift: bool = False
    """Whether each animal has its own variances, with a prior centred on the two above."""
    max_drift_variance: PositiveFloat = 0.5
    """Where that prior ends, so that one state cannot drift into any other."""
    initial_variance: PositiveFloat = 8.0
    """Variance of a state's weights in its first session."""
    concentration_shape: PositiveFloat = 1.0
    """Shape of the Gamma prior on alpha and on gamma."""
    concentration_rate: PositiveFloat = 0.2
    """Rate of the Gamma prior on alpha and on gamma."""
    initial_concentration: PositiveFloat = 3.0
    """Concentration of the law of a session's first state."""
    duration_r: tuple[PositiveInt, PositiveInt] = (5, 704)
    """Least and greatest r of the negative-binomial durations; (1, 1) makes them geometric."""
    duration_p: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    """The Beta prior on their p."""
    min_mean_duration: float | None = Field(default=None, ge=1, le=10_000)
    """No state's mean duration is shorter, in trials. Unset: 1, or 100 with reaction times."""
    reaction_times: bool = False
    """Whether a state also emits a log reaction time, by a regression on the same features."""
    rt_timeout: PositiveFloat | None = None
    """The task's time limit, in the data's units. A time this long says only "at least"."""
    rt_variance_ratio: PositiveFloat = 0.25
    """The variances of the log-time weights, as a multiple of those of the choice's."""

    @property
    def least_mean_duration(self) -> float:
        """`min_mean_duration`, or its default for this model."""
        return self.min_mean_duration or (TIMED_MEAN_DURATION if self.reaction_times else 1.0)

    @model_validator(mode="after")
    def _check_duration_range(self) -> Self:
        least, greatest = self.duration_r
        if not least <= greatest <= MAX_DURATION_SHAPE:
            raise ValueError(f"duration_r must rise, and end at {MAX_DURATION_SHAPE:,} or less")
        return self

    @model_validator(mode="after")
    def _check_ceiling(self) -> Self:
        given = [self.drift_variance, *([self.knot_variance] if self.knot_spacing else [])]
        largest = max(max(v.values(), default=0) if isinstance(v, dict) else v for v in given)
        if self.learn_drift and largest > self.max_drift_variance:
            raise ValueError(f"max_drift_variance must be at least the variance of {largest}")
        return self
