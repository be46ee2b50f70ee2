from tests.sampling.conftest import client

__all__ = ["client"]
