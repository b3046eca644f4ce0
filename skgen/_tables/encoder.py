"""The second stage of encoding: from numbers and codes to one dense, finite matrix."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import joblib
import numpy as np

from .._core.scaling import column_moments, standardize
from .._core.validation import check_shape, weighted_rows
from .dates import WEEK
from .effects import EffectModel
from .levels import MIN_ROWS
from .numeric import NumberEncoder, View
from .reader import Cells, Reader

MIN_FORMULA_LEVELS = 4  # for an effect beside the indicators; fewer read better without


class Encoder(NamedTuple):
    """Gives the columns of a `NumberEncoder`, then 0/1 indicators of levels, and then effects."""

    numbers: NumberEncoder
    indicated: list[
        np.ndarray
    ]  # for each column of codes, its first ones, in their indicators' order
    effects: dict[int, np.ndarray]  # by column of codes; the last value is for the code -1
    digest: str | None = None  # of the rows that the effects were learned from

    @classmethod
    def load(cls, state: dict[str, Any]) -> Self:
        """Make an encoder from what `save` gave."""
        return cls(**state)._replace(numbers=NumberEncoder(**state["numbers"]))

    def save(self) -> dict[str, Any]:
        """Return plain arrays, numbers and names."""
        return self._asdict() | {"numbers": self.numbers._asdict()}

    @classmethod
    def fit(
        cls,
        reader: Reader,
        cells: Cells,
        y: np.ndarray | None,
        weight: np.ndarray,
        held_out: np.ndarray | None,
        view: View,
    ) -> tuple[Self, np.ndarray]:
        """Return the encoder, and the training rows' matrix, in which no row sees its own label.

        No effect is learned from the rows `held_out`, and nothing from those of weight 0.
        """
        used = weighted_rows(weight)
        numbers, columns = NumberEncoder.fit_transform(
            cells.numbers, reader.periods, weight, y, view
        )
        indicated, effects = [], {}
        for j, (names, suffix) in enumerate(zip(reader.levels, reader.suffixes, strict=True)):
            counts = np.bincount(cells.codes[used, j] + 1, minlength=len(names) + 1)[1:]
            most = 0 if suffix == WEEK else view.max_categories  # or they share the trend
            codes = _frequent(counts, len(weight[used]), most, effect=y is not None)
            indicated.append(np.array(sorted(codes, key=names.__getitem__), dtype=np.int32))
            left = np.count_nonzero(counts >= MIN_ROWS) > len(codes)
            if y is not None and (left or (view.raw and len(names) >= MIN_FORMULA_LEVELS)):
                effects[j] = np.zeros(len(names) + 1)
        encoder = cls(numbers, indicated, effects)
        check_shape(len(weight), encoder.width, "X, once encoded,")
        matrix = encoder._joined(columns, cells.codes)
        if y is None or not effects:
            return encoder, matrix
        effects = encoder._cross_fit(matrix, cells, y, weight, held_out, view)
        return encoder._replace(effects=effects, digest=joblib.hash((cells.codes, y))), matrix

    @property
    def width(self) -> int:
        """The number of output columns."""
        return len(self.numbers.mean) + sum(map(len, self.indicated)) + len(self.effects)

    def transform(self, cells: Cells) -> np.ndarray:
        """Return the matrix of new rows in the caller's units; it may be ``cells.numbers``."""
        return self._joined(self.numbers.transform(cells.numbers), cells.codes)

    def continued(
        self,
        cells: Cells,
        y: np.ndarray,
        weight: np.ndarray,
        held_out: np.ndarray | None,
        view: View,
    ) -> np.ndarray:
        """Return the matrix for a warm start, which is cross-fitted if the rows are the same."""
        matrix = self.transform(cells)
        if self.effects and self.digest == joblib.hash((cells.codes, y)):
            self._cross_fit(matrix, cells, y, weight, held_out, view)
        return matrix

    def moments(
        self, cells: Cells, matrix: np.ndarray, weight: np.ndarray, view: View
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the scale of each column of the training rows' matrix."""
        parts = [(self.numbers.mean, self.numbers.scale)]
        for codes, indicated in zip(cells.codes.T, self.indicated, strict=True):
            totals = np.bincount(codes + 1, weight)
            share = totals[indicated + 1] / totals.sum()
            scale = np.sqrt(share * (1 - share)) if view.scale_flags else 1.0
            parts.append((share, np.where(share < 1, scale, np.inf)))
        used = weighted_rows(weight)
        effects = np.ascontiguousarray(matrix[used, self.width - len(self.effects) :])
        mean, scale = np.hstack([*parts, column_moments(effects, weight[used])])
        return mean, scale

    def names(self, reader: Reader, input_names: Sequence[str]) -> list[str]:
        """Name the output columns; a name that is taken gets underscores at its end."""
        columns, levels = reader.category_names(input_names), reader.levels
        names = self.numbers.names(reader.number_names(input_names))
        names += [
            f"{columns[j]}_{levels[j][c]}" for j, own in enumerate(self.indicated) for c in own
        ]
        result: dict[str, None] = {}
        for name in names + [f"{columns[j]}_effect" for j in self.effects]:
            while name in result:
                name += "_"
            result[name] = None
        return list(result)

    def _joined(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        if not self.indicated:
            return np.ascontiguousarray(numbers)
        matrix, start = np.zeros((len(numbers), self.width)), numbers.shape[1]
        matrix[:, :start] = numbers
        for column, indicated in zip(codes.T, self.indicated, strict=True):
            rows = np.flatnonzero((column >= 0) & (column < len(indicated)))
            matrix[rows, start + np.argsort(indicated)[column[rows]]] = 1
            start += len(indicated)
        for position, (j, effect) in enumerate(self.effects.items(), start):
            matrix[:, position] = effect[codes[:, j]]
        return matrix

    def _cross_fit(
        self,
        matrix: np.ndarray,
        cells: Cells,
        y: np.ndarray,
        weight: np.ndarray,
        held_out: np.ndarray | None,
        view: View,
    ) -> dict[int, np.ndarray]:
        """Write each row's effects, as the other folds give them, and return those of all rows."""
        if held_out is not None:
            weight = weight.copy()
            weight[held_out] = 0
        numbers = self.numbers
        # Cyclic parts are left out: the calendar's categories should take the whole effect.
        cyclic = np.isin(numbers.kept, numbers.waved)
        linear = np.flatnonzero(np.r_[~cyclic, np.ones(len(numbers.logged) + len(numbers.flagged))])
        covariates = standardize(matrix[:, linear], numbers.mean[linear], numbers.scale[linear])
        model = EffectModel(covariates, cells.codes, cells.n_levels.tolist(), y, weight)
        columns, start = list(self.effects), self.width - len(self.effects)
        overall = [model.effects[j] for j in columns]
        for rows, effects in [(np.flatnonzero(weight == 0), overall), *model.cross_fitted(columns)]:
            for position, (j, effect) in enumerate(zip(columns, effects, strict=True), start):
                if not view.raw:
                    # Beside its own indicator, a level's effect would vary with its fold alone,
                    # and so tell the fold's labels.
                    effect[self.indicated[j]] = 0
                matrix[rows, position] = effect[cells.codes[rows, j]]
        return dict(zip(columns, overall, strict=True))


def _frequent(counts: np.ndarray, n_rows: int, max_categories: int, *, effect: bool) -> np.ndarray:
    """Choose the levels that get an indicator; with labels, the others share an effect."""
    codes = np.flatnonzero(counts >= MIN_ROWS)
    if effect and len(codes) > max_categories:
        codes = np.flatnonzero((counts >= MIN_ROWS) & (counts * max_categories >= n_rows))
    return codes[:max_categories]
