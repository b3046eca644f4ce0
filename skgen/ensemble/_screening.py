"""What the labels show on their own, before any fit."""

from typing import NamedTuple, Self

import numpy as np

from ._settings import TrustSettings

# As people write "unknown".
NINES = [(10**digits - 1) / 10**places for digits in range(2, 13) for places in range(3)]


class Screening(NamedTuple):
    """One value for each label."""

    tamed: np.ndarray  # the label, or the nearest value that is not absurdly far from the others
    placeholder: np.ndarray  # whether it is absurd, and written in nines
    # Whether it is the one value, such as a claim of 0, that is far too frequent to be part of the
    # others' spread. It is an outcome of its own.
    common: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, settings: TrustSettings) -> Self:
        """Screen the labels."""
        nines, middle = np.isin(abs(y), NINES), np.median(y)
        away = abs(y - middle)
        others = away[(away > 0) & ~nines]
        reach = (
            settings.absurd * np.quantile(others, 0.9, method="lower") if len(others) else np.inf
        )
        placeholder = nines & (away > reach)
        common = _common(y, ~placeholder, settings)
        absurd = (away > reach) & ~common
        if lonely(np.sum(absurd & ~placeholder), len(y), settings) < 0.5:
            absurd = placeholder
        return cls(
            np.where(absurd, np.clip(y, middle - reach, middle + reach), y), placeholder, common
        )


def lonely(count: float, n_rows: int, settings: TrustSettings) -> float:
    """Say from 1 to 0 whether so few far labels are typos; more are a kind of their own."""
    most = max(settings.max_shares[-1] * n_rows, 3)
    return float(np.interp(count, (0.9 * most, 1.1 * most + 1), (1, 0)))


def _common(y: np.ndarray, eligible: np.ndarray, settings: TrustSettings) -> np.ndarray:
    values, counts = np.unique(y[eligible], return_counts=True)
    if len(values) < 2:
        return np.zeros(len(y), bool)
    second, first = np.argsort(counts)[-2:]
    stands_out = counts[first] >= settings.spike * counts[second]
    least = settings.mode_share[0 if stands_out else 1] * len(y)
    return (y == values[first]) & (counts[first] >= max(3, least))
