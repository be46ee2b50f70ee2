"""Figures, the report and the explorer.

Each figure is described once, as `marks`. `hv` draws a description with hvplot for notebooks, and
`printing` sets it for a journal. The report and the explorer hand it to BokehJS in the reader's
browser: HoloViews takes half a second over a session's figure, and a population has thousands.
"""
