"""The numba options of every kernel, set in one place."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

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
    return register_jitable(forceinline=False, **OPTIONS)(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a kernel so small that a call would cost more than its body."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


def pasted[F: Callable[..., Any]](function: F) -> F:
    """Paste a function into its one caller: numba compiles all callees anew at each level."""
    return cast(F, numba.njit(inline="always", **OPTIONS)(function))


def entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile a function for Python to call, and keep its machine code on disk."""
    # numba watches only the function's own file; this name changes with any of its callees.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(cache=True, nogil=True, forceinline=False, **OPTIONS)(function)

    @functools.wraps(compiled)
    def call(*arguments: Any) -> Any:
        if not compiled.signatures:
            _compile_unvectorised(compiled, arguments)
        return compiled(*arguments)

    return cast(F, call)


@global_compiler_lock
def _compile_unvectorised(compiled: Any, arguments: tuple[Any, ...]) -> None:
    """The hot loops are in lanes already, and vectorising the others makes short loops slow."""
    config: Any = numba.config
    vectorise, config.LOOP_VECTORIZE = config.LOOP_VECTORIZE, False
    try:
        compiled.compile(tuple(map(numba.typeof, arguments)))
    finally:
        config.LOOP_VECTORIZE = vectorise
