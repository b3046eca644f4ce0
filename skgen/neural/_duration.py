"""How many epochs a table can take before the network overfits it, found by trial runs."""

import numpy as np

from .._core.loss import BASE_LOSSES
from .._core.validation import Rows
from .._estimator import Problem
from .._neighbors.copies import number_copies
from ._learner import Learner

MAX_EPOCHS = 200
# A trial goes half the way. If its last check is its best, the fit goes all the way.
CHECKS = 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 63, 80, 100
N_FOLDS = 5
ENOUGH_ROWS = 500  # folds are tried until this many rows have been held out
DOUBT_ROWS = 2  # a shorter fit has to win by the loss of this many rows, as a few can mislead
# A trial ends once its loss is up by `RISE` at twice its best epoch, but not before `MIN_STEPS`.
RISE, MIN_STEPS = 1.02, 1_500


def choose_epochs(learner: Learner, problem: Problem, loss: str) -> int:
    """Return the number of epochs after which the base loss of held-out training rows is lowest."""
    rows = problem.train
    fold_of_row = _deal_folds(rows, np.random.default_rng([problem.seed, 1]))
    if not fold_of_row.any():
        return MAX_EPOCHS
    total = np.zeros(len(CHECKS))
    for fold in range(fold_of_row.max() + 1):
        kept, held_out = (rows.take(part) for part in (fold_of_row != fold, fold_of_row == fold))
        learner.start(kept, min(problem.k_neighbors, len(kept.y) - 1))
        losses = _trial(learner, held_out, loss, CHECKS[: len(total)])
        total = total[: len(losses)] + losses
        n_held_out = np.sum(fold_of_row <= fold)
        if n_held_out >= ENOUGH_ROWS:
            break
    good = total <= total.min() * (1 + DOUBT_ROWS / n_held_out)
    best = CHECKS[np.flatnonzero(good)[-1]]
    return MAX_EPOCHS if best == CHECKS[-1] else best


def _deal_folds(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """Give each row a fold, and copies the same one: a memorized copy would hide overfitting."""
    original = number_copies(rows.X, rows.y)
    return rng.permutation(original.max() + 1)[original] % N_FOLDS


def _trial(learner: Learner, held_out: Rows, loss: str, checks: tuple[int, ...]) -> np.ndarray:
    """Train, and return the summed loss of the `held_out` rows at each check that was reached."""
    X, losses, done = held_out.X.astype(np.float32), [], 0
    for check in checks:
        while done < check:
            epoch_losses, weights = learner.train(min(learner.max_epochs, check - done))
            done += len(epoch_losses)
        (predicted,) = learner.predict([weight[-1:] for weight in weights], X)
        losses.append(np.sum(held_out.weight * BASE_LOSSES[loss](held_out.y - predicted)))
        best = np.argmin(losses)
        overfits = losses[-1] > RISE * losses[best] and done >= 2 * checks[best]
        if overfits and done * learner.steps_an_epoch >= MIN_STEPS:
            break
    return np.array(losses)
