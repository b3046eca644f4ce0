"""The share of each kind of member in the blend."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ._loss import Loss

ALONE = np.ones(1)  # the shares of one kind of member
N_STEPS = 10
MIN_SHARE = 0.04  # a smaller one is not worth its time at predict
MAX_ROWS, N_RESAMPLES = 20_000, 24
VARIANCE_SHARE = 0.45  # of a squared difference: a half, less what ten members' mean still has
MIN_VARIANCE_LEFT = 0.4
BELIEF = {1: (0.9, 1.4), 2: (0.25, 1.25)}  # by the loss' degree; squares are estimated worse


class Trial(NamedTuple):
    """Out-of-fold predictions of some kinds of member. `shares` are ``(..., kinds)``."""

    predicted: np.ndarray  # (kinds, n)
    second: np.ndarray  # (kinds, n_probes): another member's predictions for the probes
    probes: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    loss: Loss

    def error(self, shares: np.ndarray) -> float:
        """Return the loss to expect of the members' mean."""
        losses, weight = self._losses(shares)
        return float(np.average(losses, weights=weight) * self.gain(shares, losses))

    def gain(self, shares: np.ndarray, losses: np.ndarray | None = None) -> np.ndarray:
        """Return the loss of the members' mean over that of one member.

        The mean's squared error is a member's, less the members' variance (Krogh and Vedelsby,
        1995), which is half the squared difference of two.
        """
        if not len(self.probes):
            return np.ones(shares.shape[:-1])
        apart = self.loss(shares @ self.predicted[:, self.probes], shares @ self.second)
        apart = np.minimum(apart, np.sort(apart)[..., -3, None])  # or a few would sway the mean
        apart = np.average(apart, axis=-1, weights=self.weight[self.probes] + 1e-30)
        losses = self._losses(shares)[0] if losses is None else losses
        weight, degree = self.weight[self._rows] + 1e-300, self.loss.degree
        ratio = np.maximum(apart, 0) / (losses @ weight / weight.sum() + 1e-30)
        left = np.maximum(1 - VARIANCE_SHARE * ratio ** (2 / degree), MIN_VARIANCE_LEFT)
        return left ** (degree / 2)

    def best_shares(self) -> np.ndarray:
        """Return the shares of the blend of least loss.

        They are averaged over resamples of the table, which evens them out where it cannot tell.
        """
        steps = product(range(N_STEPS + 1), repeat=len(self.predicted))
        grid = np.array([shares for shares in steps if sum(shares) == N_STEPS]) / N_STEPS
        losses, weight = self._losses(grid)
        resamples = np.random.default_rng(0).exponential(size=(N_RESAMPLES, len(weight)))
        # The gain is estimated from few rows, so the resamples believe it to different degrees.
        belief = np.linspace(*BELIEF[self.loss.degree], N_RESAMPLES)[:, None]
        totals = (resamples * weight) @ losses.T * self.gain(grid, losses) ** belief
        shares = grid[totals.argmin(axis=1)].mean(axis=0)
        shares[shares < MIN_SHARE] = 0
        return shares / shares.sum()

    @property
    def _rows(self) -> slice:
        return slice(None, None, -(-len(self.y) // MAX_ROWS))

    def _losses(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows
        return self.loss(self.y[rows], shares @ self.predicted[:, rows]), self.weight[rows] + 1e-300
