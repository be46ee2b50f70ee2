"""Figures and the report.

Each figure is described once, as `marks`. `hv` draws a description with hvplot, for notebooks and
journals. The report hands it to BokehJS in the reader's browser instead: rendering every session
of a population in Python would take an hour, and ten times the space.
"""
