"""How the scorer finds the training rows that a fitted step keeps."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.compose import TransformedTargetRegressor

from .._core.saving import VersionedStateMixin
from .._core.unwrapping import steps_of, transform_through
from .._core.validation import Rows


class Keeper(NamedTuple):
    """A fitted step that can keep training rows, and its place in a model.

    Distances are taken in the space of that step, also after a pickle has left the rows out.
    """

    step: Any
    before: list[Any]  # transformers
    after: list[Any]  # transformers, and then a regressor
    target_transformers: list[Any]  # from the inside out

    @property
    def has_rows(self) -> bool:
        """Whether `sample` can be called."""
        return self.step.reference_ is not None

    def embed(self, X: Any) -> np.ndarray:
        """Bring the caller's rows into the step's space."""
        step, X = self.step, transform_through(self.before, X)
        encoded = step._encode(step._read(X)) if is_regressor(step) else step.transform(X)
        return np.asarray(encoded, dtype=np.float64)

    def sample(self) -> tuple[Rows, np.ndarray]:
        """Return the kept rows and the model's predictions for them, in the target's units."""
        step, rows = self.step, Rows(**self.step.reference_)
        if is_regressor(step):  # it keeps its rows as they were read
            cells = step._reader.unpack(rows.X)
            rows, output = rows._replace(X=step._encode(cells)), step._predict(cells)
        else:
            output = rows.X.copy()  # a later step may work in place
        for number, later in enumerate(self.after, start=1):
            output = _apply(later, output, last=number == len(self.after))
        y = rows.y
        for transformer in self.target_transformers:
            y, output = (
                np.ravel(transformer.inverse_transform(np.array(values).reshape(-1, 1)))
                for values in (y, output)
            )
        return rows._replace(y=y), output


def find_keeper(model: Any) -> Keeper | None:
    """Find the last step that has training rows, or else the last that could have."""
    return max(_keepers(model), key=lambda keeper: keeper.has_rows, default=None)


def _keepers(model: Any) -> Iterator[Keeper]:
    steps = steps_of(model)
    for position, step in reversed(list(enumerate(steps))):
        before, after = steps[:position], steps[position + 1 :]
        if isinstance(step, TransformedTargetRegressor):
            for inner in _keepers(step.regressor_):
                targets = [*inner.target_transformers, step.transformer_]
                yield Keeper(inner.step, before + inner.before, inner.after, targets)
        elif isinstance(step, VersionedStateMixin) and hasattr(step, "reference_"):
            yield Keeper(step, before, after, [])


def _apply(step: Any, X: Any, *, last: bool) -> Any:
    if isinstance(X, np.ndarray) and hasattr(step, "feature_names_in_"):
        X = pd.DataFrame(X, columns=step.feature_names_in_)
    return step.predict(X) if last else step.transform(X)
