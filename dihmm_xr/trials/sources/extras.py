"""Libraries that only some formats need."""

import importlib
from types import ModuleType

from dihmm_xr.errors import InputError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{purpose} need the extra: pip install 'dihmm-xr[{extra}]'") from None
