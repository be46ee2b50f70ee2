"""Redraw docs/overview.png, of a simulated animal. Run `dihmm demo` first."""

from pathlib import Path

import dihmm_xr as dx

figure = dx.open_study("stores/demo.zarr").plot.overview("sim_2")
dx.save_figure(figure, Path(__file__).parents[1] / "docs/overview.png", dpi=200)
