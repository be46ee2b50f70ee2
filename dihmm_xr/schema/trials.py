"""The trials that are fitted: an animal's `trials` group, and what `read_trials` returns.

One animal has the coordinates `trial` and `session` (from 1), `feature` and, where the task has
one, `stimulus`. The user's own columns lie along `trial`, beside the variables declared here.
"""

from dihmm_xr.schema.variable import Variable

RIGHT, LEFT, NONE = 1, 0, -1

MAX_SESSION_TRIALS = 100_000
MAX_SESSIONS = 2_000

TRIAL = ("trial",)

TRIALS = {
    "choice": Variable(TRIAL, "int8", "1 right, 0 left, -1 no response"),
    "features": Variable(("trial", "feature"), "float64", "The regressors of the choice"),
    "trial_session": Variable(TRIAL, "int32", "The trial's session, from 1"),
    "session_id": Variable(TRIAL, "object", "The user's own label of the session, as text"),
    "source": Variable(TRIAL, "object", "The file that the trial was read from"),
    "source_row": Variable(TRIAL, "int64", "Its row there, from 0, before sorting or selection"),
    # These four are absent where the data does not have them.
    "trial_stimulus": Variable(TRIAL, "float64", "The signed stimulus; positive favours right"),
    "answer": Variable(TRIAL, "int8", "The correct side: 1 right, 0 left, -1 unknown"),
    "reward": Variable(TRIAL, "float64", "1 or 0, or the amount; NaN where unknown"),
    "rt": Variable(TRIAL, "float64", "Reaction time, in the data's units; NaN where unknown"),
    # These two are absent without a stimulus.
    "curve_features": Variable(
        ("stimulus", "feature"), "float64", "The regressors of a psychometric curve, history at 0"
    ),
    "easy": Variable(("stimulus",), "bool", "Whether the level counts towards a state's type"),
}

JOIN_KEYS = ("session_id", "source", "source_row")

# A user's column with one of these names is kept as input_NAME: results use them beside the trials.
RESERVED = frozenset(TRIALS) | {
    *("animal", "session", "trial", "feature", "stimulus", "fit_id"),
    *("chain", "draw", "sample", "label", "knot", "output", "bin", "mode", "trial_label"),
    *("state", "trial_state", "p_state", "p_right", "consistency", "share", "type", "stage"),
    *("weights", "curve", "verdict", "status", "rhat", "ess", "mode_share", "cell"),
    *("connection", "reward_rate", "accuracy", "n_trials", "n_states"),
}
