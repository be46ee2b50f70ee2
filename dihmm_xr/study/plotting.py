"""`study.plot`: an animal's figures as hvplot objects."""

import holoviews as hv
import xarray as xr

from dihmm_xr.errors import InputError
from dihmm_xr.plots import chains, overview
from dihmm_xr.plots.hv import draw
from dihmm_xr.plots.marks import Figure
from dihmm_xr.plots.sessions import SessionFigures
from dihmm_xr.store import Store
from dihmm_xr.study.animal import load_summaries


class Plots:
    """Figures of one animal. Each title gives the fit's verdict, and the mode with its share.

    `mode` and `draws` choose the draws that define the states, as in `Study.sel`.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def overview(
        self, animal: str, *, mode: int = 1, draws: xr.DataArray | None = None
    ) -> hv.Layout:
        """Performance, stages, and each state's shares and psychometric curves: Fig. 2."""
        states = load_summaries(self._store, str(animal), mode, draws)
        return self._draw(
            overview.overview(self._read(animal, "trials"), states), animal, _origin(states)
        )

    def session(
        self, animal: str, session: int, *, mode: int = 1, draws: xr.DataArray | None = None
    ) -> hv.Layout:
        """One session's trials: their connection to each state, stimuli and choices: Fig. 3."""
        states = load_summaries(self._store, str(animal), mode, draws)
        if session not in range(1, (count := states.sizes["session"]) + 1):
            raise InputError(f"Animal {animal!r} has no session {session!r}, only 1 to {count}.")
        figure = SessionFigures(self._read(animal, "trials"), states)(session)
        return self._draw(figure, animal, f"session {session}, {_origin(states)}")

    def weights(
        self, animal: str, *, mode: int = 1, draws: xr.DataArray | None = None
    ) -> hv.Layout:
        """Each state's weights by session, with credible intervals."""
        states = load_summaries(self._store, str(animal), mode, draws)
        return self._draw(overview.weights(states), animal, _origin(states))

    def traces(self, animal: str) -> hv.Layout:
        """The monitored statistics along each chain."""
        sample_stats = self._read(animal, "sample_stats")
        return self._draw(chains.traces(sample_stats), animal, "a line for each chain")

    def modes(self, animal: str) -> hv.Layout:
        """The draws on their principal components, by mode and by chain."""
        cooccupancy = self._read(animal, "cooccupancy")
        return self._draw(chains.modes(cooccupancy), animal, "draws by their co-occupancy")

    def _read(self, animal: str, group: str) -> xr.Dataset:
        return self._store.read(str(animal), group, dask=False)

    def _draw(self, figure: Figure, animal: str, subject: str) -> hv.Layout:
        return draw(figure, f"{animal} ({self._store.records[str(animal)].verdict}): {subject}")


def _origin(states: xr.Dataset) -> str:
    source = f"mode {states.attrs['mode']}" if "mode" in states.attrs else "your choice"
    return f"{source}, {states.attrs['mode_share']:.0%} of the draws"
