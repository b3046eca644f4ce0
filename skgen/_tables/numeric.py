"""The second stage of encoding for numbers: gaps, wild cells, decades and cycles."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._core.scaling import column_moments, standardize
from .._core.validation import weighted_rows
from .taming import taming_of

MAX_CATEGORIES = 64
MIN_GAPS = 2  # for a flag; with one gap, it would only name that row
SHORTEST_WAVE = 90  # so a year gets four waves, and a day, a week or a month gets one


class View(NamedTuple):
    """Which columns a model needs."""

    raw: bool = False  # every number as it is, and the effect of every category: for formulas
    logs: bool = True  # the logarithm of each column that spans decades
    fences: bool = True  # wild cells count as gaps
    # Whether 0/1 columns get variance 1. A rare one is then huge, which costs a network 7% in MAE.
    scale_flags: bool = False
    max_categories: int = MAX_CATEGORIES  # the most values of a column that get a 0/1 column


class NumberEncoder(NamedTuple):
    """Makes `Cells.numbers` finite: the `kept` columns, logarithms, gap flags, and then waves.

    The fields that name columns hold their positions in `Cells.numbers`.
    """

    fenced: np.ndarray
    fences: np.ndarray  # (len(fenced), 2); a cell outside them counts as a gap
    kept: np.ndarray
    logged: np.ndarray
    log_units: np.ndarray
    signed_logs: bool  # False where the raw column has the sign, so that a formula stays short
    flagged: np.ndarray
    waved: np.ndarray  # once for each harmonic, which gives a sine and a cosine
    frequencies: np.ndarray
    mean: np.ndarray  # of each output column; it fills the gaps
    scale: np.ndarray  # infinite for a constant column

    @classmethod
    def fit_transform(
        cls,
        numbers: np.ndarray,
        periods: np.ndarray,
        weight: np.ndarray,
        y: np.ndarray | None,
        view: View,
    ) -> tuple[Self, np.ndarray]:
        """Learn from the rows of a weight above 0; return the encoder and all rows' columns.

        Labels are optional. They only keep a column from being tamed whose tail is the signal.
        """
        plain = np.flatnonzero(periods == 0)
        used = weighted_rows(weight)
        labels, weight = None if y is None else y[used], weight[used]
        tamings = [taming_of(np.ascontiguousarray(numbers[used, j]), labels) for j in plain]
        low, high, units = np.reshape(tamings, (-1, 3)).T
        fenced = (np.isfinite(low) | np.isfinite(high)) & view.fences
        logged = (units > 0) & view.logs
        waves = [
            (j, 2 * np.pi * harmonic / periods[j])
            for j in np.flatnonzero(periods)
            for harmonic in range(1, max(1, round(periods[j] / SHORTEST_WAVE)) + 1)
        ]
        encoder = cls(
            fenced=plain[fenced],
            fences=np.column_stack([low, high])[fenced],
            kept=np.arange(len(periods)),
            logged=plain[logged],
            log_units=units[logged],
            signed_logs=not view.raw,
            flagged=plain[:0],
            waved=np.array([j for j, _ in waves], dtype=np.intp),
            frequencies=np.array([frequency for _, frequency in waves]),
            mean=np.empty(0),
            scale=np.empty(0),
        )
        numbers = encoder._without_wild_cells(numbers)
        if _has_gaps(numbers):
            n_gaps = np.isnan(numbers[used]).sum(axis=0)[plain]
            encoder = encoder._replace(flagged=plain[(n_gaps >= MIN_GAPS) & (n_gaps < len(weight))])
        if not view.raw:
            pairs = zip(encoder.logged, encoder._logs(numbers)[used].T, strict=True)
            replaced = [
                j
                for j, log in pairs
                if labels is None or _fit(log, labels) >= _fit(numbers[used, j], labels)
            ]
            encoder = encoder._replace(kept=np.setdiff1d(plain, replaced))
        columns = encoder._with_gaps(numbers)
        if _has_gaps(columns):
            columns = columns.copy() if columns is numbers else columns
            for j in np.flatnonzero(np.isnan(columns.min(axis=0))):
                _fill(columns[:, j], used, weight)
        mean, scale = column_moments(columns[used], weight)
        if not view.scale_flags:
            flags = scale[len(encoder.kept) + len(encoder.logged) :][: len(encoder.flagged)]
            flags[:] = 1
        return encoder._replace(mean=mean, scale=scale), columns

    def transform(self, numbers: np.ndarray) -> np.ndarray:
        """Return finite columns in the caller's units; this may be `numbers` itself."""
        columns = self._with_gaps(self._without_wild_cells(numbers))
        if _has_gaps(columns):
            columns = np.where(np.isnan(columns), self.mean, columns)
        return np.ascontiguousarray(columns)

    def standardized(self, numbers: np.ndarray) -> np.ndarray:
        """Return finite columns of mean 0 and, but for the flags, variance 1."""
        return standardize(self.transform(numbers), self.mean, self.scale)

    def names(self, names: Sequence[str]) -> list[str]:
        """Name the output columns, from the names of the columns of `Cells.numbers`."""
        harmonics = [np.sum(self.waved[: i + 1] == j) for i, j in enumerate(self.waved)]
        waves = list(zip(self.waved, harmonics, strict=True))
        return [
            *(names[j] for j in self.kept),
            *(f"{names[j]}_log" for j in self.logged),
            *(f"{names[j]}_missing" for j in self.flagged),
            *(f"{names[j]}_{wave}{k}" for wave in ("sin", "cos") for j, k in waves),
        ]

    def _without_wild_cells(self, numbers: np.ndarray) -> np.ndarray:
        if len(self.fenced):
            numbers, cells, (low, high) = numbers.copy(), numbers[:, self.fenced], self.fences.T
            numbers[:, self.fenced] = np.where((cells < low) | (cells > high), np.nan, cells)
        return numbers

    def _logs(self, numbers: np.ndarray) -> np.ndarray:
        cells, floor = numbers[:, self.logged], np.log(self.log_units)
        logs = np.log(abs(cells) + self.log_units)
        return np.where(cells < 0, 2 * floor - logs, logs) if self.signed_logs else logs

    def _with_gaps(self, numbers: np.ndarray) -> np.ndarray:
        if not (len(self.logged) or len(self.flagged) or len(self.waved)):
            return numbers
        # Each output column is built as a contiguous row, which is several times faster.
        sines, cosines = [], []
        for j in dict.fromkeys(self.waved.tolist()):
            positions, values = pd.factorize(numbers[:, j], use_na_sentinel=False)
            angles = self.frequencies[self.waved == j, None] * values
            # Rounded, or a wave that is 0 on every row would be standardized round-off.
            sines.append(np.sin(angles).round(12).take(positions, axis=1))
            cosines.append(np.cos(angles).round(12).take(positions, axis=1))
        flags = np.isnan(numbers.T[self.flagged])
        parts = [numbers.T[self.kept], self._logs(numbers).T, flags, *sines, *cosines]
        return np.concatenate(parts, out=np.empty((sum(map(len, parts)), len(numbers)))).T


def _fill(column: np.ndarray, used: Any, weight: np.ndarray) -> None:
    """Fill a column's gaps, in place, with the mean of its `used` rows, which have `weight`."""
    gaps = np.isnan(column)
    column[gaps] = 0
    column[gaps] = np.sum(weight * column[used]) / (np.sum(weight * ~gaps[used]) or 1)


def _has_gaps(columns: np.ndarray) -> bool:
    return bool(np.isnan(columns.min(initial=0)))


def _fit(column: np.ndarray, y: np.ndarray) -> float:
    """Return the size of a column's correlation with the labels, times their norm."""
    present = ~np.isnan(column)
    centred = column[present] / abs(column[present]).max()
    centred -= centred.mean()
    return abs(np.sum(centred * y[present])) / np.sqrt(np.sum(centred**2))
