"""Every setting and its default, declared once."""

from dihmm_xr.settings.settings import PRESETS, Settings

__all__ = ["PRESETS", "Settings"]
