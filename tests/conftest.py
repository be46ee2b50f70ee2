import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# A shell's background job ignores Ctrl-C, and so would the programs that tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder with real animals (`data/`) and the authors' numbers (`oracles/`)."""
    if "DIHMM_TEST_DATA" not in os.environ:
        pytest.skip("needs real data: set DIHMM_TEST_DATA to the folder with data/ and oracles/")
    return Path(os.environ["DIHMM_TEST_DATA"]).resolve()
