"""The diHMM's priors."""

from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from dihmm_xr.settings.base import Section

MAX_LABELS = 64
MAX_DURATION_SHAPE = 5_000


class ModelSettings(Section):
    """The joint distribution that each animal is fitted with."""

    labels: int = Field(default=15, ge=1, le=MAX_LABELS)
    """The most states that one draw can use (the weak limit L)."""
    drift_variance: NonNegativeFloat | dict[str, NonNegativeFloat] = 0.04
    """Variance of a weight's step between sessions of its state; one value, or one a feature."""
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

    @model_validator(mode="after")
    def _check_duration_range(self) -> Self:
        least, greatest = self.duration_r
        if not least <= greatest <= MAX_DURATION_SHAPE:
            raise ValueError(f"duration_r must rise, and end at {MAX_DURATION_SHAPE:,} or less")
        return self
