"""The ensemble's losses: what the members' scores mean, and how each label pulls on them."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from .._core.loss import BASE_LOSSES
from .._core.scaling import column_moments

TWEEDIE_POWERS = {"poisson": 1.0, "gamma": 2.0, "tweedie": None}  # None: the estimator's own
LOSSES = (*BASE_LOSSES, *TWEEDIE_POWERS)
MAX_EXPONENT = 30.0


class Link(NamedTuple):
    """The map from a member's score, whose spread is about 1, to the label's units.

    It is ``center + spread * score``, or ``center * exp(spread * score)`` if `log`. Under the
    latter, the labels' variance is taken to grow as their mean to the `power`.
    """

    log: bool
    center: float
    spread: float
    power: float

    @classmethod
    def identity(cls, y: np.ndarray, weight: np.ndarray) -> Self:
        """Let the effects of the features add up."""
        return cls(False, *_moments(y, weight), 0.0)

    @classmethod
    def logarithmic(cls, y: np.ndarray, weight: np.ndarray, power: float) -> Self:
        """Let the effects of the features multiply; the labels' mean must be positive."""
        mean, scale = _moments(y, weight)
        # The spread of a log-normal label's logarithm; a large one is mostly noise.
        return cls(True, mean, min(float(np.sqrt(np.log1p((scale / mean) ** 2))), 1.0), power)

    @property
    def unit(self) -> float:
        """The change in the label that one unit of the score makes, at the center."""
        return self.spread * self.center if self.log else self.spread

    def __call__(self, score: np.ndarray) -> np.ndarray:
        """Return the label that each score stands for."""
        step = self.spread * np.asarray(score, np.float64)
        if self.log:
            return self.center * np.exp(np.clip(step, -MAX_EXPONENT, MAX_EXPONENT))
        return self.center + step


def _moments(y: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    (mean,), (scale,) = column_moments(y[:, None], weight)
    return float(mean), float(scale) if np.isfinite(scale) else 1.0


class Targets(NamedTuple):
    """What the members train on; the arrays are float32 with one value a row.

    `y` and `knee` are in the link's `unit`, and `y` is measured from its `center`. A label pulls
    in proportion to its residual up to the `knee`, and no harder beyond it.
    """

    y: np.ndarray
    weight: np.ndarray
    knee: np.ndarray
    log: bool
    spread: float
    power: float

    @classmethod
    def of(cls, link: Link, y: np.ndarray, weight: np.ndarray, knee: np.ndarray) -> Self:
        """Convert labels and knees from the caller's units."""
        y = np.maximum(y, 0) if link.log else y
        columns = (y - link.center) / link.unit, weight / weight.mean(), knee / link.unit
        y, weight, knee = (np.clip(column, -1e9, 1e9).astype(np.float32) for column in columns)
        return cls(y, weight, knee, link.log, link.spread, link.power)

    def take(self, rows: np.ndarray) -> Self:
        """Select rows by position."""
        return self._replace(y=self.y[rows], weight=self.weight[rows], knee=self.knee[rows])


class Loss(NamedTuple):
    """The loss that the user asked for, by which members are compared and blended."""

    name: str
    power: float | None  # of the Tweedie deviance, if it is one

    @classmethod
    def named(cls, name: str, power: float) -> Self:
        """Resolve the estimator's parameters."""
        return cls(name, TWEEDIE_POWERS[name] or power if name in TWEEDIE_POWERS else None)

    @property
    def predicts_mean(self) -> bool:
        """Whether the best prediction is the labels' mean, so that it keeps their total."""
        return self.power is not None or self.name == "squared_error"

    @property
    def degree(self) -> int:
        """The power of a small residual that the loss grows with."""
        return 1 if self.name == "absolute_error" else 2

    def unit(self, y_scale: float) -> float:
        """Return the factor that brings a value of this loss to the target's units."""
        if self.power is None:
            return BASE_LOSSES[self.name].unit(y_scale)
        return y_scale ** (2 - self.power)

    def check(self, y: np.ndarray) -> None:
        """Refuse labels on which the loss is not defined."""
        if self.power is None:
            return
        if self.power == 2 and y.min() <= 0:
            raise ValueError(f"loss={self.name!r} needs labels above 0, but y has {y.min():g}.")
        if y.min() < 0 or not y.any():
            raise ValueError(
                f"loss={self.name!r} needs labels that are never negative and not all 0, but y "
                f"runs from {y.min():g} to {y.max():g}."
            )

    def __call__(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return each row's loss; the target is in its standard deviations."""
        if self.power is None:
            return BASE_LOSSES[self.name](y - predicted)
        mean, p = predicted, self.power
        if p == 1:
            return 2 * (xlogy(y, y / mean) - y + mean)
        if p == 2:
            return 2 * (np.log(mean / y) + y / mean - 1)
        return 2 * (
            y ** (2 - p) / ((1 - p) * (2 - p))
            - y * mean ** (1 - p) / (1 - p)
            + mean ** (2 - p) / (2 - p)
        )


ABSOLUTE = Loss("absolute_error", None)
