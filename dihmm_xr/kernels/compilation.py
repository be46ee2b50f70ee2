"""The numba options of every kernel, set in one place."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]

CACHE_LINE = 64

# Kernels allocate nothing, so they need no reference counts, which would dominate small calls.
OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function for other kernels to call."""
    return register_jitable(**OPTIONS)(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a kernel so small that a call would cost more than its body."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


def entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile a function for Python to call, and keep its machine code on disk."""
    # numba watches only the function's own file; this name changes with any of its callees.
    function.__qualname__ += f"_{_DIGEST}"
    return cast(F, numba.njit(cache=True, nogil=True, **OPTIONS)(function))


def zeros(*shape: int, dtype: DTypeLike = np.float64) -> Array:
    """Return an array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    offset = -memory.ctypes.data % CACHE_LINE
    return memory[offset : offset + size].view(dtype).reshape(shape)


def padded(count: int, dtype: DTypeLike = np.float32) -> int:
    """Round a number of elements up to whole cache lines, and so to whole vectors."""
    per_line = CACHE_LINE // np.dtype(dtype).itemsize
    return -(-count // per_line) * per_line
