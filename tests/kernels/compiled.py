import numba

from dihmm_xr.kernels.compilation import OPTIONS

# As the sampler's own, so that each kernel is compiled only once in a test run.
compiled = numba.njit(forceinline=False, **OPTIONS)
