"""The validation rows' scores after each epoch, and the rule that stops on them."""

from collections.abc import Callable

import numpy as np

from .._core.loss import BASE_LOSSES
from .._core.validation import Rows
from .._estimator import Problem
from .._scoring.probability import row_probabilities

PROBABILITY_ROWS = 2_000  # on each side of the kernel, which is computed after every epoch

# Standardized features (n, d) to the predictions (n_epochs, n) of some epochs' networks.
Predict = Callable[[np.ndarray], np.ndarray]


class ValidationScores:
    """Scores several epochs' networks at once, in standardized units."""

    def __init__(self, problem: Problem, loss: str, *, probability: bool) -> None:
        assert problem.val is not None
        self._val, self._loss = _single_precision(problem.val), BASE_LOSSES[loss]
        rng = np.random.default_rng(problem.seed)
        sides = (problem.train, problem.val) if probability else ()
        self._samples = [_single_precision(_sample(rows, rng)) for rows in sides]

    def __call__(self, predict: Predict) -> dict[str, np.ndarray]:
        """Return ``val_mae`` and, if it was asked for, ``val_probability``."""
        errors = abs(predict(self._val.X) - self._val.y)
        scores = {"val_mae": errors @ self._val.weight / len(self._val.y)}
        if self._samples:
            scores["val_probability"] = self._probability(predict)
        return scores

    def mean_loss(self, predict: Predict) -> np.ndarray:
        """Return the base loss, which Keras' callbacks know as ``val_loss``."""
        return self._row_losses(predict, self._val) @ self._val.weight / len(self._val.y)

    def _row_losses(self, predict: Predict, rows: Rows) -> np.ndarray:
        return self._loss(rows.y - predict(rows.X))

    def _probability(self, predict: Predict) -> np.ndarray:
        train, val = self._samples
        train_points, val_points = (np.column_stack([rows.X, rows.y]) for rows in (train, val))
        losses = zip(self._row_losses(predict, train), self._row_losses(predict, val), strict=True)
        p_star = [
            row_probabilities(train_points, train_loss, train.weight, val_points, val_loss)
            for train_loss, val_loss in losses
        ]
        return np.average(p_star, axis=1, weights=val.weight)


def _sample(rows: Rows, rng: np.random.Generator) -> Rows:
    return rows.take(rng.permutation(len(rows.y))[:PROBABILITY_ROWS])


def _single_precision(rows: Rows) -> Rows:
    return rows._replace(X=np.asfortranarray(rows.X, np.float32))


class EarlyStopping:
    """Keeps the weights of the best epoch, and says when `patience` epochs have not beaten it."""

    def __init__(self, patience: int) -> None:
        self._patience, self._best, self._seen = patience, np.inf, 0
        self.best_epoch = 0
        self.weights: list[np.ndarray] = []

    @property
    def over(self) -> bool:
        """Whether training should stop."""
        return self._seen - self.best_epoch >= self._patience

    def begin_at(self, scores: dict[str, np.ndarray], weights: list[np.ndarray]) -> None:
        """Make the weights of a warm start epoch 0, which later epochs have to beat."""
        self._seen = -1
        self.watch(scores, weights)

    def watch(self, scores: dict[str, np.ndarray], weights: list[np.ndarray]) -> int:
        """Take some epochs' scores and weights; return how many of them came before the stop."""
        costs = -scores["val_probability"] if "val_probability" in scores else scores["val_mae"]
        if not np.isfinite(costs).all():
            raise ValueError("The validation error is not finite; look for extremes in X_val.")
        for i, cost in enumerate(costs):
            self._seen += 1
            if cost < self._best:
                self._best, self.best_epoch = cost, self._seen
                self.weights = [weight[i] for weight in weights]
            if self.over:
                return i + 1
        return len(costs)
