"""What a state emits: a choice, by logistic regression.

The rest of the sampler sees choices only through three functions: each trial's likelihood under
every label, the exact log-likelihood of a stretch of trials, and a Gaussian summary of a stretch.
"""

from dihmm_xr.kernels.arrays import Array
from dihmm_xr.kernels.compilation import inlined, kernel
from dihmm_xr.kernels.lanes import Lanes, exp, full, keep_first, load, log, store, total, width

# Factors of at most 2 are multiplied up over this many trials before one log is taken.
CHUNK = 448
# Keeps a summary's curvature positive, although it is summed in float32.
RIDGE = 1 + 2e-5


@kernel
def fill_likelihoods(
    signed: Array, start: int, end: int, weights: Array, likelihood: Array, floor: float
) -> None:
    """Fill `likelihood(trial - start, label)`, at least `floor`, from weights(feature, label)."""
    for lane in range(0, weights.shape[1], width(weights)):
        for trial in range(start, end):
            logit = full(weights, 0)
            for feature in range(len(weights)):
                logit += load(weights, (feature, lane)) * signed[feature, trial]
            store(likelihood, (trial - start, lane), max(1 / (1 + exp(0 - logit)), floor))


@inlined
def _logits(signed: Array, trial: int, weights: Array) -> Lanes:
    logit = full(signed, 0)
    for feature in range(len(signed)):
        logit += load(signed, (feature, trial)) * weights[feature]
    return logit


@kernel
def log_likelihood(signed: Array, start: int, end: int, weights: Array) -> float:
    """Of the choices from `start` up to `end`, a missing one counting as log 1/2."""
    logs = full(signed, 0)
    for chunk in range(start, end, CHUNK):
        product = full(signed, 1)
        for trial in range(chunk, min(chunk + CHUNK, end), width(signed)):
            logit = _logits(signed, trial, weights)
            logs += keep_first(min(logit, 0), end - trial)
            product += product * keep_first(exp(min(logit, 0 - logit)), end - trial)
        logs = logs - log(product)
    return total(logs)


@kernel
def add_summary(
    signed: Array, start: int, end: int, weights: Array, form: Array, scratch: Array
) -> None:
    """Add the log-likelihood's second-order expansion around `weights` to a quadratic form."""
    size, step = len(signed), width(signed)
    for chunk in range(start, end, CHUNK):
        count = min(CHUNK, end - chunk)
        constant, product = full(signed, 0), full(signed, 1)
        for offset in range(0, count, step):
            logit = _logits(signed, chunk + offset, weights)
            odds = keep_first(exp(max(min(logit, 0 - logit), -30)), count - offset)
            likelier = keep_first(1 / (1 + odds), count - offset)
            curvature = odds * likelier * likelier
            side = max(min(logit * 1e20, 1), -1)
            slope = keep_first(0.5 - side * (likelier - 0.5), count - offset)
            store(scratch, (0, offset), curvature)
            store(scratch, (1, offset), slope + curvature * logit)
            constant += keep_first(min(logit, 0), count - offset)
            constant = constant - logit * (slope + 0.5 * curvature * logit)
            product += product * odds
        form[size, size] -= 2 * total(constant - log(product))
        for row in range(size):
            _add_moments(signed, chunk, count, row, form, scratch)


@inlined
def _add_moments(
    signed: Array, start: int, count: int, row: int, form: Array, scratch: Array
) -> None:
    size, step = len(signed), width(signed)
    linear, square = full(signed, 0), full(signed, 0)
    for offset in range(0, count, step):
        feature = load(signed, (row, start + offset))
        weighted = feature * load(scratch, (0, offset))
        store(scratch, (2, offset), weighted)
        linear += feature * load(scratch, (1, offset))
        square += feature * weighted
    form[row, row] += total(square) * RIDGE
    form[row, size] = form[size, row] = form[row, size] - total(linear)
    for column in range(row):
        cross = full(signed, 0)
        for offset in range(0, count, step):
            cross += load(signed, (column, start + offset)) * load(scratch, (2, offset))
        form[row, column] = form[column, row] = form[row, column] + total(cross)
