"""The fitted ensemble: its predictions and quantiles for any rows, in NumPy."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._tables.numeric import NumberEncoder
from .._tables.reader import Cells
from ._blend import Blend, Forecast, forecast
from ._inputs import member_inputs
from ._levels import spread_at
from ._predictors import Inputs
from ._quantiles import Calibration
from ._unfamiliar import Range, StandIns

BLOCK_ROWS = 2**15
DRIFT = 1.0  # the error, in the labels' standard deviations, of a row one unit outside the range


class Model(NamedTuple):
    """All that a fitted ensemble predicts with. Labels are in units of `y_scale`."""

    y_scale: float
    blend: Blend
    box: Range
    spread_curve: np.ndarray
    # The rest is for quantiles.
    spread_trees: dict[str, np.ndarray] | None = None
    calibration: Calibration | None = None
    stand_ins: StandIns | None = None
    bounds: tuple[float, float] = -np.inf, np.inf  # of the labels' scale

    @classmethod
    def load(cls, state: dict[str, Any]) -> Self:
        """Undo `save`."""
        records = {"box": Range, "calibration": Calibration, "stand_ins": StandIns}
        return cls(**state | {k: kind(**state[k]) for k, kind in records.items() if state[k]})

    def save(self) -> dict[str, Any]:
        """Return plain arrays, numbers and names."""
        state = self._asdict()
        return state | {k: v._asdict() for k, v in state.items() if hasattr(v, "_asdict")}

    def predict(self, encoder: NumberEncoder, cells: Cells) -> np.ndarray:
        """Predict in the target's units."""
        parts = (self._forecast(member_inputs(encoder, block)).mean for block in _blocks(cells))
        return self.y_scale * np.concatenate(list(parts))

    def quantiles(
        self,
        encoder: NumberEncoder,
        cells: Cells,
        quantiles: np.ndarray,
        around: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return ``(n, len(quantiles))``, `around` other predictions than the model's if given."""
        assert self.calibration is not None
        self.calibration.check(quantiles)
        parts = [self._uncertainty(encoder, block) for block in _blocks(cells)]
        mean, spread, doubt = np.hstack(parts)
        mean = mean if around is None else around / self.y_scale
        ends = mean[:, None] + self.calibration.offsets(mean, spread, doubt, quantiles)
        # An unfamiliar row may lie beyond a bound, but not on the other side of 0.
        low, high = (
            bound
            if bound == 0
            else side * (np.maximum(side * bound, side * mean) + 3 * doubt)[:, None]
            for side, bound in zip((-1, 1), self.bounds, strict=True)
        )
        return self.y_scale * np.clip(ends, low, high)

    def _uncertainty(self, encoder: NumberEncoder, cells: Cells) -> np.ndarray:
        """Return each row's prediction, its spread, and the doubt that comes on top."""
        inputs = member_inputs(encoder, cells)
        mean, disagreement, score = self._forecast(inputs, self.spread_trees)
        spread = spread_at(self.spread_curve, mean) * np.exp(score)
        # Among familiar rows, the members' disagreement is part of the spread.
        doubt = np.hypot(np.maximum(disagreement - spread, 0), DRIFT * self.box.distance(inputs))
        if self.stand_ins is not None:
            unknown = self.stand_ins.doubt(
                cells, mean, lambda filled: self.predict(encoder, filled) / self.y_scale
            )
            doubt = np.hypot(doubt, unknown)
        return np.array([mean, spread, doubt])

    def _forecast(self, inputs: Inputs, spread_trees: Any = None) -> Forecast:
        inputs = self.box.without_wild_cells(inputs)
        result = forecast(self.blend, self.box.nearest(inputs), spread_trees)
        trend = self.box.trend(
            inputs,
            result.mean,
            lambda predicted: spread_at(self.spread_curve, predicted),
            lambda probes: forecast(self.blend, probes).mean,
        )
        if self.blend["link"]["log"]:  # a falling trend flattens out above 0
            falling = result.mean * np.expm1(np.clip(trend / result.mean, -30, 0))
            trend = np.where(trend < 0, falling, trend)
        return result._replace(mean=np.maximum(result.mean + trend, self.blend["limits"][0]))


def _blocks(cells: Cells) -> list[Cells]:
    return [cells.take(slice(i, i + BLOCK_ROWS)) for i in range(0, len(cells.codes), BLOCK_ROWS)]
