"""The numba code of the context model: arrays and a Generator in, arrays out."""
