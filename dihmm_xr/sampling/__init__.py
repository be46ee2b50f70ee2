"""Chains as Dask tasks: what to fit, when to stop, and how it is going."""
