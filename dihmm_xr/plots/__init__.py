"""Figures and the report.

Each figure is described once, as `marks`. `hv` draws a description with hvplot, for notebooks and
journals. The report hands it to BokehJS in the reader's browser instead: HoloViews takes half a
second over a session's figure, and a population has thousands of them.
"""
