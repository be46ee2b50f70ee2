"""Entry points whose cached machine code follows this folder's sources too."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dihmm_xr.kernels import compilation

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile a function for Python to call, and keep its machine code on disk."""
    function.__qualname__ += f"_{_DIGEST}"
    return compilation.entry_point(function)
