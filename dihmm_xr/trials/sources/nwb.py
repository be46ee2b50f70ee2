"""The trials table of an NWB file."""

import warnings
from pathlib import Path

import pandas as pd

from dihmm_xr.errors import InputError
from dihmm_xr.trials.sources.extras import require


def read_nwb(path: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    """The trials, and the subject and start of the session where the file has them."""
    pynwb = require("pynwb", "nwb", "NWB files")
    # pynwb warns of schema versions and of metadata that is not read here.
    with warnings.catch_warnings(action="ignore"), pynwb.NWBHDF5IO(path, "r") as file:
        content = file.read()
        if content.trials is None:
            raise InputError("it has no trials table (intervals/trials).")
        references = {"timeseries"} & set(content.trials.colnames)
        frame = content.trials.to_dataframe(exclude=references, index=True)
        labels = {"date": content.session_start_time.isoformat(" ", "seconds")}
        labels["session"] = labels["date"]
        if content.subject is not None and content.subject.subject_id:
            labels["animal"] = content.subject.subject_id
    return frame.reset_index(drop=True), labels
