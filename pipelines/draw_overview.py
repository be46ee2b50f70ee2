"""Redraw docs/overview.png, of a simulated animal. Run `dihmm demo` first."""

from pathlib import Path

import holoviews as hv
import hvplot

import dihmm_xr as dx

hvplot.extension("matplotlib")
figure = dx.open_study("stores/demo.zarr").plot.overview("sim_2")
hv.save(figure, Path(__file__).parents[1] / "docs/overview.png", dpi=130)
