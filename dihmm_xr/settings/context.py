"""How the context-learning agent is fitted. None of it is part of a diHMM fit's identity."""

from typing import Literal, get_args

from pydantic import Field, field_validator

from dihmm_xr.errors import InputError
from dihmm_xr.settings.base import Section

Parameter = Literal["jump_probability", "concentration", "reward_scale", "lapse", "delay"]
PARAMETERS: tuple[Parameter, ...] = get_args(Parameter)

# The paper's agent. It has no lapses, and feels rewards at their face value.
JUMP_PROBABILITY, CONCENTRATION, REWARD = 0.075, 1.0, 4.0

LIMITS: dict[str, tuple[float, float]] = {
    "jump_probability": (0, 1),
    "concentration": (1e-6, 1e6),
    "reward_scale": (1e-12, 1e12),
    "lapse": (0, 1),
    "delay": (0, 1e9),
}
# Beyond this, a new context's density of a reward leaves the range of single precision.
MAX_FELT_REWARD = 1e4


def check_parameter(name: str, value: float) -> None:
    """Refuse a value that the agent cannot have."""
    low, high = LIMITS[name]
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {value:g}.")


def check_felt_reward(largest: float) -> None:
    """Refuse rewards far beyond the agent's prior, which expects them to be of the order of 1."""
    if largest > MAX_FELT_REWARD:
        raise InputError(
            f"A reward times reward_scale reaches {largest:g}, and the limit is "
            f"{MAX_FELT_REWARD:g}. The paper's rewards are 4 or less."
        )


class ContextSettings(Section):
    """The particle filter, and the sampling of the agent's parameters."""

    particles: int = Field(default=512, ge=16, le=16_384)
    """The most context histories in a filter. A fit's longest time is in proportion."""
    effective_draws: int = Field(default=200, ge=50, le=2_000)
    """Sampling stops at this many, if the budget lasts."""
    fixed: dict[Parameter, float] = Field(default_factory=dict)
    """Parameters to hold at a value instead of estimating them."""

    @field_validator("fixed")
    @classmethod
    def _within_limits(cls, fixed: dict[Parameter, float]) -> dict[Parameter, float]:
        for name, value in fixed.items():
            check_parameter(name, value)
        return fixed
