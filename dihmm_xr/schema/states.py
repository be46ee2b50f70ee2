"""What is worked out from the draws: diagnostics, and an animal's `cooccupancy` and `states`."""

from dihmm_xr.schema.variable import Variable

DIAGNOSTICS = {
    "rhat": Variable(("statistic",), "float64", "Split rank-normalised R-hat, bulk or folded"),
    "ess": Variable(("statistic",), "float64", "Bulk effective sample size over all chains"),
    "rhat_all": Variable(("statistic", "variant"), "float64", "Unsplit R-hat of all chains"),
    "rhat_kept": Variable(("statistic", "variant"), "float64", "Unsplit R-hat of the kept chains"),
    "kept": Variable(("chain",), "bool", "Whether the paper's greedy rule keeps the chain"),
}
