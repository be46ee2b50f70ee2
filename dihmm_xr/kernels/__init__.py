"""The sampler in numba: arrays and a Generator in, arrays out."""
