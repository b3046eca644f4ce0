"""The model of the out-of-fold residuals, as a mixture of right and wrong labels.

A right label's residual follows Student's t, with its own width and tail on each side, so skewed
and long-tailed labels are right ones. A wrong label does not depend on its row. It is:

- misplaced: another row's label;
- displaced: moved by an arbitrary amount, as often up as down; or
- wild: off by any order of magnitude, and rare.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import beta

from ._settings import TrustSettings

MISPLACED, DISPLACED, WILD = range(3)
FIRST_SHARES = 0.15, 0.05, 0.02
N_ROUNDS, STEPS_A_ROUND = 4, 4
# The shapes to choose from: degrees of freedom, and widths in median residuals.
DEGREES, WIDTHS = (
    grid.ravel() for grid in np.meshgrid([1, 1.5, 2.2, 3.3, 5, 10, 60], np.geomspace(0.55, 2.2, 11))
)


class Evidence(NamedTuple):
    """Residuals, in units of the median one around their rows."""

    size: np.ndarray
    above: np.ndarray
    wrong: np.ndarray  # (3, n): their density under each kind of wrong label
    weight: np.ndarray

    def take(self, rows: np.ndarray) -> "Evidence":
        """Select rows by position."""
        return Evidence(*(field[..., rows] for field in self))


class Mixture(NamedTuple):
    """A fitted mixture."""

    shapes: np.ndarray  # positions in DEGREES and WIDTHS, for the residuals below and above 0
    shares: np.ndarray  # of each kind of wrong label
    log_likelihood: float

    def posterior(self, evidence: Evidence) -> np.ndarray:
        """Return ``(3, n)`` probabilities of each kind of wrong label."""
        right = _right_density(evidence.size, self.shapes[evidence.above.astype(int)])
        wrong = self.shares[:, None] * evidence.wrong
        return wrong / ((1 - self.shares.sum()) * right + wrong.sum(axis=0))


def wrong_densities(y: np.ndarray, size: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return the density of each residual `size`, in units of its `scale`, under each kind."""
    labels = np.sort(y)
    from_middle = abs(y - labels[len(y) // 2])
    half = scale + 0.1 * (from_middle + np.median(from_middle))  # wider in the sparse tails
    low, high = np.searchsorted(labels, [y - half, y + half])
    misplaced = np.maximum(high - low - 1, 0) / (len(y) * 2 * half)
    # Flat out to the largest residuals, with a soft end, and a dip at 0: a small move is no error.
    reach = 1.15 * np.quantile(size, 0.99, method="lower") + np.median(scale)
    shape = np.minimum(3 * size / reach, 1) ** 2 / np.maximum(size / reach, 1) ** 6
    displaced = shape / (2 * reach * (1 - 2 / 9 + 1 / 5))
    wild = 1 / (2 * np.log(1e3) * (size + 10 * scale))  # even over three decades
    # However wide a row's scale, a wrong label is no nearer to its prediction than a right one.
    return np.minimum(scale * np.stack([misplaced, displaced, wild]), 0.3)


def supported_mixture(evidence: Evidence, contrast: float, settings: TrustSettings) -> Mixture:
    """Fit the mixture, with misplaced and displaced labels only as far as the table shows them.

    `contrast` is the typical residual of another row's label over that of a row's own.
    """
    evidence = evidence.take(np.argsort(evidence.above, kind="stable"))
    table = _right_density(evidence.size.astype(np.float32), np.arange(len(WIDTHS))[:, None])
    # The better the features explain the labels, the less a far label needs company to be doubted.
    least = settings.min_share * np.clip(contrast / 2, 1, 10)
    most = np.maximum(settings.max_shares, least)
    most[MISPLACED] = np.interp(contrast, settings.contrast, (least, most[MISPLACED]))
    plain = _fit(evidence, table, np.array([least, least, most[WILD]]), least, settings)
    full = _fit(evidence, table, most, least, settings)
    wrong = full.posterior(evidence)
    # How sure the verdict on a typical wrong label is. Where it is low, any share fits as well.
    clarity = (wrong * wrong.sum(axis=0)) @ evidence.weight / (wrong @ evidence.weight + 1e-30)
    support = np.interp(clarity[:WILD], settings.clarity, (0, 1))
    support *= np.interp(full.log_likelihood - plain.log_likelihood, settings.gain, (0, 1))
    if not support.any():
        return plain
    most[:WILD] = np.where(
        support < 1, np.maximum(support * full.shares[:WILD], least), most[:WILD]
    )
    return full if support.min() == 1 else _fit(evidence, table, most, least, settings)


def _right_density(size: np.ndarray, shape: np.ndarray) -> np.ndarray:
    nu, width = DEGREES[shape], WIDTHS[shape] * np.sqrt(DEGREES[shape])
    factors = 1 / (width * beta(0.5, nu / 2)), width, -(nu + 1) / 2
    peak, width, power = (factor.astype(size.dtype) for factor in factors)
    return peak * np.exp(power * np.log(1 + np.square(size / width)))


def _fit(
    evidence: Evidence, table: np.ndarray, most: np.ndarray, least: float, settings: TrustSettings
) -> Mixture:
    """Alternate between the best shapes and steps of expectation-maximization on the shares.

    `table` has the right density under every shape. The residuals below 0 come first.
    """
    weight, n_below = evidence.weight / evidence.weight.mean(), np.count_nonzero(~evidence.above)
    sides, shares = (slice(n_below), slice(n_below, None)), np.minimum(FIRST_SHARES, most)
    for _ in range(N_ROUNDS):
        others = shares @ evidence.wrong / (1 - shares.sum()) + 1e-30
        logs = np.log(table + others.astype(np.float32))
        shapes = np.array([np.argmax(logs[:, s] @ weight[s].astype(np.float32)) for s in sides])
        right = np.append(table[shapes[0], sides[0]], table[shapes[1], sides[1]])
        for _ in range(STEPS_A_ROUND):
            wrong = shares[:, None] * evidence.wrong
            wrong *= weight / ((1 - shares.sum()) * right + wrong.sum(axis=0))
            counts = wrong.sum(axis=1)
            # A real tail leans one way, so only what the other side matches can be displaced.
            fewer = min(wrong[DISPLACED, side].sum() for side in sides)
            counts[DISPLACED] = min(counts[DISPLACED], 2 * (fewer + np.sqrt(fewer)))
            counts[WILD] -= settings.wild_discount
            shares = np.clip(counts / len(weight), least, most)
    density = (1 - shares.sum()) * right + shares @ evidence.wrong
    return Mixture(shapes, shares, float(weight @ np.log(density)))
