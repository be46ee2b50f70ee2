"""The one colour scheme: Paul Tol's sets for colour-blind readers.

Colour never stands alone. States and stages are also named, and the two choices differ in shape.
"""

INK, GREY, RULE = "#222222", "#777777", "#dddddd"

LEFT_CHOICE, RIGHT_CHOICE = "#0077bb", "#cc3311"

STAGES = {1: "#fbf1cd", 2: "#d3e3f8", 3: "#e9c9cf"}

# For lines and dots, the stages' hues in full strength. A type has the colour of its stage.
TYPES = {1: "#ddaa33", 2: "#004488", 3: "#bb5566"}

_SERIES = (
    *("#332288", "#cc6677", "#117733", "#88ccee", "#882255"),
    *("#999933", "#44aa99", "#aa4499", "#ddcc77"),
    # No set keeps more than nine apart for every reader. These at least differ from the above.
    *("#ee7733", "#222222", "#33bbee", "#663333", "#ee3377", "#225555"),
)
_CHAINS = ("#ee7733", "#0077bb", "#222222", "#bbcc33", "#ee3377", "#009988", "#999999", "#663333")


def series(number: int) -> str:
    """The colour of a state or a mode, counting from 1."""
    return _SERIES[(number - 1) % len(_SERIES)]


def chain(index: int) -> str:
    """The colour of a chain, from 0. Modes lie beside them, and so have other colours."""
    return _CHAINS[index % len(_CHAINS)]


def tint(colour: str, strength: float) -> str:
    """A colour thinned with white: itself at a strength of 1."""
    channels = (round(255 - strength * (255 - part)) for part in bytes.fromhex(colour[1:]))
    return f"#{bytes(channels).hex()}"
