"""What the sampler records at each draw: an animal's `posterior` and `sample_stats`."""

from dihmm_xr.schema.variable import Variable

DRAW = ("chain", "draw")

POSTERIOR = {
    "trial_label": Variable(
        (*DRAW, "trial"),
        "int8",
        "The label that holds each trial, from 0; it switches between draws",
    ),
    "weights": Variable(
        (*DRAW, "label", "session", "knot", "output", "feature"),
        "float32",
        "Logistic weights for a right choice; NaN where the label is unused in the session",
    ),
    "duration_r": Variable((*DRAW, "label"), "int16", "r of the label's duration law"),
    "duration_p": Variable((*DRAW, "label"), "float64", "p of the label's duration law"),
    "transition": Variable(
        (*DRAW, "label", "next_label"), "float32", "Probability of the next segment's label"
    ),
    "initial": Variable((*DRAW, "label"), "float32", "Probability of a session's first label"),
    "beta": Variable((*DRAW, "label"), "float32", "Popularity of the label as a successor"),
    "alpha": Variable(DRAW, "float64", "Concentration of the transition rows around beta"),
    "gamma": Variable(DRAW, "float64", "Concentration of beta"),
}

MONITORED = {
    "log_alpha": Variable(DRAW, "float64", "Log of alpha"),
    "log_gamma": Variable(DRAW, "float64", "Log of gamma"),
    "largest_state": Variable(DRAW, "int32", "Trials held by the largest label"),
    "second_state": Variable(DRAW, "int32", "Trials held by the second-largest label"),
    "states_over_20": Variable(DRAW, "int8", "Labels that hold over 20% of the trials"),
    "states_over_10": Variable(DRAW, "int8", "Labels that hold over 10% of the trials"),
    "log_likelihood": Variable(DRAW, "float64", "Of the choices, given labels and weights"),
}

SAMPLE_STATS = MONITORED | {
    "labels_used": Variable(DRAW, "int8", "Labels that hold at least one trial"),
    "acceptance": Variable(
        (*DRAW, "move"), "float32", "Share of proposals accepted in the draw's sweep; NaN for none"
    ),
}
