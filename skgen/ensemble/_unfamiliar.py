"""Rows unlike the training rows: beyond their range, or with gaps and categories that they lack."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .._tables.reader import Cells
from ._predictors import Inputs

SAMPLE_ROWS = 10_000
PROBE_STEP = 0.3  # of a column's range
NOISE_STEPS = 2.5  # a trend goes on at half its slope if it rises this many spreads a probe step
N_STAND_INS = 8
WILD_RANGES = 30
RARE_ROWS, RARE_SHARE = 40, 0.1  # gaps and unknown categories below both are unfamiliar


class Range(NamedTuple):
    """The box around the training rows' numbers; members are only asked about rows inside."""

    low: np.ndarray
    high: np.ndarray
    relevance: np.ndarray  # each column's share in the predictions' variance

    @classmethod
    def of(cls, numbers: np.ndarray) -> Self:
        """Measure the box, a hair wider than the rows so that it quotes none of them."""
        low, high = numbers.min(axis=0), numbers.max(axis=0)
        margin = 1e-4 * (high - low)
        return cls(low - margin, high + margin, np.full(len(low), 1 / max(1, len(low))))

    def weighed(self, gains: np.ndarray) -> Self:
        """Weigh the columns mostly by the trees' `gains`, which begin with theirs."""
        gains = gains[: len(self.low)]
        return self._replace(relevance=0.9 * gains / (gains.sum() + 1e-30) + 0.1 * self.relevance)

    def nearest(self, inputs: Inputs) -> Inputs:
        """Move each row to the nearest point of the box."""
        return inputs._replace(numbers=np.clip(inputs.numbers, self.low, self.high))

    def without_wild_cells(self, inputs: Inputs) -> Inputs:
        """Replace cells that lie too far out to be meant, such as -9999, by their column's mean."""
        wild = abs(inputs.numbers) > WILD_RANGES * (self.high - self.low)
        return inputs._replace(numbers=np.where(wild, 0.0, inputs.numbers))

    def distance(self, inputs: Inputs) -> np.ndarray:
        """Return each row's distance from the box, with the columns weighed by their relevance."""
        excess = np.clip(inputs.numbers - self.nearest(inputs).numbers, -1e100, 1e100)
        return np.sqrt(excess**2 @ self.relevance)

    def trend(
        self,
        inputs: Inputs,
        at_edge: np.ndarray,
        spread: Callable[[np.ndarray], np.ndarray],
        predict: Callable[[Inputs], np.ndarray],
    ) -> np.ndarray:
        """Return what to add to the predictions `at_edge` of the box, for the rows outside.

        Two steps back into the box show the trend that leads out to a row. It goes on as far as
        both steps agree, and as far as it stands out from the `spread` of the labels.
        """
        edge, result = self.nearest(inputs), np.zeros(len(at_edge))
        outside = np.flatnonzero((edge.numbers != inputs.numbers).any(axis=1))
        if len(outside):
            edge, here = edge.take(outside), at_edge[outside]
            excess = inputs.numbers[outside] - edge.numbers
            n_steps = np.max(abs(excess) / (PROBE_STEP * (self.high - self.low) + 1e-9), axis=1)
            step = excess / n_steps[:, None]
            probes = np.vstack([edge.numbers - step, edge.numbers - 2 * step])
            near, far = np.split(predict(Inputs(probes, np.vstack([edge.levels] * 2))), 2)
            rise = np.median([here - near, near - far, np.zeros(len(here))], axis=0)
            clear = rise**2 / (rise**2 + (NOISE_STEPS * spread(here)) ** 2 + 1e-30)
            result[outside] = n_steps * rise * clear
        return result


class StandIns(NamedTuple):
    """Typical values of the columns that were (nearly) always known at fit."""

    number_columns: np.ndarray
    numbers: np.ndarray  # (N_STAND_INS, len(number_columns))
    code_columns: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, cells: Cells, rng: np.random.Generator) -> Self:
        """Cut each column into slices of equal size, and take the middle of each."""
        rare = min(RARE_ROWS, RARE_SHARE * len(cells.codes))
        number_columns = np.flatnonzero(np.isnan(cells.numbers).sum(axis=0) < rare)
        code_columns = np.flatnonzero((cells.codes < 0).sum(axis=0) < rare)
        cells = cells.take(slice(None, None, -(-len(cells.codes) // SAMPLE_ROWS)))
        last = (1 - RARE_SHARE / 2) * (len(cells.codes) - 1)  # gaps are sorted to the end
        middles = ((np.arange(N_STAND_INS) + 0.5) / N_STAND_INS * last).astype(int)
        ordered = np.sort(cells.numbers[:, number_columns], axis=0)
        # Blurred, so that no cell of the table is saved.
        numbers = 0.99 * ordered[middles] + 0.01 * np.nanmean(ordered, axis=0)
        codes = np.sort(cells.codes[:, code_columns], axis=0)[middles]
        return cls(
            number_columns, rng.permuted(numbers, axis=0), code_columns, rng.permuted(codes, axis=0)
        )

    def doubt(
        self, cells: Cells, predicted: np.ndarray, predict: Callable[[Cells], np.ndarray]
    ) -> np.ndarray:
        """Return how far each prediction would move if the row's unknown cells were known."""
        gaps = np.isnan(cells.numbers[:, self.number_columns])
        unknown = cells.codes[:, self.code_columns] < 0
        rows, result = np.flatnonzero(gaps.any(axis=1) | unknown.any(axis=1)), np.zeros(len(gaps))
        for block in (
            np.split(rows, range(SAMPLE_ROWS, len(rows), SAMPLE_ROWS)) if len(rows) else ()
        ):
            filled = cells.take(np.repeat(block, N_STAND_INS))
            for table, columns, missing, values in (
                (filled.numbers, self.number_columns, gaps, self.numbers),
                (filled.codes, self.code_columns, unknown, self.codes),
            ):
                wanted = np.repeat(missing[block], N_STAND_INS, axis=0)
                table[:, columns] = np.where(
                    wanted, np.tile(values, (len(block), 1)), table[:, columns]
                )
            moves = predict(filled).reshape(-1, N_STAND_INS) - predicted[block, None]
            result[block] = np.sqrt(np.mean(moves**2, axis=1))
        return result
