"""The residual correction: how far each label is trusted, given its out-of-fold residual."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ._levels import by_level, median, spread_at
from ._mixture import MISPLACED, WILD, Evidence, Mixture, supported_mixture, wrong_densities
from ._screening import Screening, lonely
from ._settings import TrustSettings

MIN_SCALE = 1e-3  # of the labels' standard deviation
MAX_SIZE = 1e9  # of a residual, in local scales
MIN_DOUBT_KEPT = 0.1  # of far labels that are too many to be typos, so that they are listed first
CENTER_ROWS = 80
BLOCK_ROWS = 2**14


class Verdict(NamedTuple):
    """What the residuals say about each row."""

    trust: np.ndarray
    scale: np.ndarray  # the median size of the residuals at its level of the prediction


class Judge:
    """Judges a table's labels, which are in their standard deviations."""

    def __init__(
        self,
        y: np.ndarray,
        weight: np.ndarray,
        neighbors: np.ndarray | None,
        screening: Screening,
        settings: TrustSettings,
    ) -> None:
        self._y, self._weight, self._neighbors, self._settings = y, weight, neighbors, settings
        self._mode, self._placeholder = screening.common, screening.placeholder
        self._even = 1.0
        self._rest = ~(self._mode | self._placeholder)
        sample = np.flatnonzero(self._rest)
        rng = np.random.default_rng(0)
        self._sample = rng.permutation(sample)[: settings.max_rows]
        self._other_labels = rng.choice(y[~self._placeholder], len(self._sample))

    def __call__(
        self, predicted: np.ndarray, min_scale: float = MIN_SCALE, noise: np.ndarray | float = 1.0
    ) -> Verdict:
        """Fit the mixture to the residuals of out-of-fold predictions, and return its verdict.

        `noise` is a factor on each row's scale, where its features are known to change that.
        """
        y, rest, sample = self._y, self._rest, self._sample
        center = by_level(predicted[rest], (y - predicted)[rest], median, CENTER_ROWS)
        expected = predicted + np.interp(predicted, *center)
        size = abs(y - expected)
        scale = spread_at(
            by_level(predicted[rest], np.asarray(size / noise)[rest], median), predicted
        )
        scale = np.maximum(
            noise * scale + self._settings.table_share * np.median(size[rest]), MIN_SCALE
        )
        around = self._around(np.where(rest, size / scale, 1.0))
        scale = np.maximum(scale * around, min_scale)
        size = np.minimum(size, MAX_SIZE * scale)
        evidence = Evidence(
            size / scale, y > expected, wrong_densities(y, size, scale), self._weight
        )
        swapped = np.median(abs(self._other_labels - expected[sample]) / scale[sample])
        contrast = swapped / (np.median(evidence.size[sample]) + MIN_SCALE)
        mixture = self._mixture(evidence, contrast)
        wrong = mixture.posterior(evidence)
        doubt = np.minimum(wrong.sum(axis=0), 1)
        typos = lonely(wrong[WILD, rest].sum(), len(y), self._settings)
        doubt[wrong[WILD] > doubt / 4] *= max(typos, MIN_DOUBT_KEPT)
        if self._mode.any():  # such a label is wrong as far as misplacing explains its frequency
            frequency = np.interp(predicted, *by_level(predicted, self._mode, np.mean))
            misplaced = mixture.shares[MISPLACED] * self._mode.mean()
            doubt[self._mode] = misplaced / np.maximum(frequency[self._mode], misplaced)
        usual = spread_at(by_level(predicted, abs(y - predicted), median), predicted)
        doubt = self._unless_shared(doubt * ~self._placeholder, expected) + self._placeholder
        return Verdict(1 - doubt, usual)

    def _mixture(self, evidence: Evidence, contrast: float) -> Mixture:
        """Fit the mixture, and again with fewer misplaced labels if those lie together."""
        settings, sample = self._settings, evidence.take(self._sample)
        mixture = supported_mixture(sample, contrast, settings)
        now = self._evenness(mixture.posterior(evidence)[MISPLACED])
        # It takes two verdicts in a row to believe that they do not.
        evenness, self._even = min(self._even, now), now
        if evenness == 1:
            return mixture
        most = mixture.shares[:WILD] * (evenness, 1)  # nor may displaced ones take their place
        fewer = replace(settings, max_shares=(most[0], most[1], settings.max_shares[WILD]))
        return supported_mixture(sample, contrast, fewer)

    def _evenness(self, doubt: np.ndarray) -> float:
        """Say from 0 to 1 whether the suspects fall anywhere, as wrong labels do.

        If they are rare among the rows whose neighbours are the least suspect, they are the second
        outcome of some regions, and real.
        """
        own = doubt[self._sample]
        if self._neighbors is None or own.mean() < self._settings.max_shares[WILD]:
            return 1.0
        theirs = doubt[self._neighbors[self._sample]].mean(axis=1)
        calm = own[theirs <= np.quantile(theirs, 0.25)]
        error = own.std() / np.sqrt(len(calm))
        if own.mean() - calm.mean() < self._settings.uneven_errors * error:
            return 1.0
        at_most = (calm.mean() + 1.5 * error) / own.mean()
        return float(np.interp(at_most, self._settings.evenness, (0, 1)))

    def _around(self, size: np.ndarray) -> np.ndarray:
        """Return a factor on each row's scale, from the sizes of its neighbours' residuals."""
        if self._neighbors is None:
            return np.ones(len(size))
        k = min(
            self._neighbors.shape[1], max(2, len(size) // 8)
        )  # few, to be near in a small table
        blocks = np.split(self._neighbors[:, :k], range(BLOCK_ROWS, len(size), BLOCK_ROWS))
        theirs = np.concatenate([median(size[block]) for block in blocks])
        say = self._settings.neighbor_say * k / (k + 3)
        return 1 - say + say * theirs / max(np.median(size), 0.1)

    def _unless_shared(self, doubt: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Lower the doubt of rows whose neighbours are off the same way more often than by chance.

        Wrong labels fall anywhere. Rare ones that lie together in ``(x, y)`` are a real group.
        """
        if self._neighbors is None:
            return doubt
        rows, residual = np.flatnonzero(doubt > 0.05), self._y - expected
        near, bar = self._neighbors[rows], self._settings.likeness * residual[rows]
        ratio = np.maximum(
            self._group_ratio(residual, near, bar, bar > 0),
            self._group_ratio(self._y, near, expected[rows] + bar, bar > 0),
        )
        doubt = doubt.copy()
        doubt[rows] /= np.maximum(ratio * self._settings.group_prior / max(1, doubt.sum()), 1)
        return doubt

    def _group_ratio(
        self, values: np.ndarray, near: np.ndarray, bar: np.ndarray, above: np.ndarray
    ) -> np.ndarray:
        """Return the likelihood ratio of a group, from the `near` rows' values beyond the `bar`."""
        alike = (values[near] > bar[:, None]) == above[:, None]
        n_below = np.sort(values).searchsorted(bar, side="right")
        n_alike = np.where(above, len(values) - n_below, n_below)
        by_chance = np.clip((n_alike[:, None] - 1) / (len(values) - 1), 1e-9, 0.99)
        if_real = by_chance + (1 - by_chance) * self._settings.group_share
        steps = np.log(np.where(alike, if_real / by_chance, (1 - if_real) / (1 - by_chance)))
        # The group may be any number of the nearest rows, from two on.
        return np.exp(np.minimum(steps.cumsum(axis=1)[:, 1:], 100)).sum(axis=1) / near.shape[1]
