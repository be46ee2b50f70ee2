"""How draws become states. Changing any of these needs no new sampling."""

from typing import Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from dihmm_xr.settings.base import Section

MAX_BINS = 400


class StateSettings(Section):
    """The steps from an animal's draws to its consensus states."""

    bins: int = Field(default=200, ge=1, le=MAX_BINS)
    """Bins of consecutive trials over which draws are compared with each other."""
    components: int = Field(default=3, ge=1, le=10)
    """Principal components in which modes are looked for."""
    mode_draws: PositiveInt = 400
    """How many of a mode's draws, those nearest its peak, define its states."""
    cut: float = Field(default=0.95, ge=0, lt=1)
    """Any two trials of a state are apart in at most this share of those draws."""
    unassigned_trials: NonNegativeInt = 40
    """A cluster stays unassigned if it has no more trials than this and `unassigned_share`."""
    unassigned_share: float = Field(default=0.004, ge=0, lt=1)
    """The same limit as a share of the animal's trials; the smaller of the two applies."""
    type_thresholds: tuple[float, float] = (0.6, 0.78)
    """Reward rates on easy trials at which a state becomes type 2 and type 3."""
    interval: float = Field(default=0.95, gt=0, lt=1)
    """Probability inside the equal-tailed credible intervals of tables and figures."""

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        if not 0 <= self.type_thresholds[0] <= self.type_thresholds[1] <= 1:
            raise ValueError("type_thresholds must rise, and lie between 0 and 1")
        return self
