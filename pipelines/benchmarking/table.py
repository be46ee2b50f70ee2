"""The measurements as a Markdown table."""

from collections.abc import Mapping

from benchmarking.features import DIMENSIONS, FEATURES
from benchmarking.inputs import FACTOR
from benchmarking.meter import Cost

USUAL, PYTHON, COMMAND = "usual", "python", "command"
SIZES, ROUTES = (USUAL, *DIMENSIONS), (PYTHON, COMMAND)
# Below these a ratio is mostly noise, and so is a little over tenfold.
LEAST, NOISE = Cost(cpu=0.05, wall=0.05, memory=10), 1.2

type Cell = tuple[str, str, str]
"""A feature, a route and a size."""


def markdown(costs: Mapping[Cell, Cost], wall: bool) -> str:
    """A row for each feature and route. What grows faster than its input is in bold."""
    rows = [["Feature", "From", "Usual", *(f"{FACTOR}x {name}" for name in DIMENSIONS)]]
    rows.append(["---"] * len(rows[0]))
    for name in FEATURES:
        for route in ROUTES:
            own = [costs.get((name, route, size)) for size in SIZES]
            if any(own):
                rows.append([name, route, *(_cell(cost, own[0], wall) for cost in own)])
    units = "CPU s / wall s / peak MB" if wall else "CPU s / peak MB"
    lines = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([f"{units}. Bold marks growth faster than the input's.", "", *lines])


def _cell(cost: Cost | None, usual: Cost | None, wall: bool) -> str:
    if cost is None:
        return ""
    texts = {}
    for name, value, before, least in zip(Cost._fields, cost, usual or cost, LEAST, strict=True):
        text = f"{value:,.{0 if name == 'memory' else 2 if value < 1 else 1}f}"
        texts[name] = f"**{text}**" if value > NOISE * FACTOR * max(before, least) else text
    return " / ".join(text for name, text in texts.items() if wall or name != "wall")
