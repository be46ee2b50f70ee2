"""The context-learning agent of Lloyd and Leslie (2013): simulate it, and fit it to animals."""

import lazy_loader

# Simulating should not wait for the imports that fitting needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
