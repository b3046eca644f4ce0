"""The sample of training rows that a fitted step keeps, and how the scorer finds it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import FunctionTransformer

from .._core.unwrapping import steps_of, transform_through
from .._core.validation import Rows


def reference_sample(rows: Rows, size: int) -> dict[str, np.ndarray] | None:
    """Copy up to `size` rows, as plain arrays; the same table always gives the same sample."""
    if size == 0:
        return None
    n = len(rows.y)
    index = np.arange(n) if n <= size else np.random.default_rng(0).choice(n, size, replace=False)
    return rows.take(index)._asdict()


class Reference(NamedTuple):
    """A model's training sample, in the space of the step that keeps it."""

    rows: Rows  # with labels in the caller's units
    before: list[Any]  # the transformers from the caller's columns to that space
    output: Any  # what the model gives for these rows: predictions, or transformed rows

    def embed(self, X: Any) -> np.ndarray:
        """Bring the caller's rows into the sample's space."""
        return np.asarray(transform_through(self.before, X), dtype=np.float64)


def find_reference(model: Any) -> Reference | None:
    """Find the training sample in a fitted model, through any nesting of wrappers."""
    steps = steps_of(model)
    for position in reversed(range(len(steps))):
        if found := _find_in_step(steps[position]):
            output = found.output
            for number, step in enumerate(steps[position + 1 :], start=position + 2):
                output = _apply(step, output, last=number == len(steps))
            return Reference(found.rows, steps[:position] + found.before, output)
    return None


def _find_in_step(model: Any) -> Reference | None:
    if isinstance(model, TransformedTargetRegressor):
        return _find_under_target_transform(model)
    sample = getattr(model, "reference_", None)
    if not isinstance(sample, dict):
        return None
    rows = Rows(**sample)
    if hasattr(model, "predict"):  # an estimator keeps its rows as they were read
        cells = model._reader.unpack(rows.X)
        encode = FunctionTransformer(lambda X: model._encode(model._read(X)))
        encode.set_output(transform="default")
        return Reference(rows._replace(X=model._encode(cells)), [encode], model._predict(cells))
    return Reference(rows, [model], rows.X.copy())  # a later step may work in place


def _find_under_target_transform(model: TransformedTargetRegressor) -> Reference | None:
    found = find_reference(model.regressor_)
    if found is None:
        return None
    y, predicted = (
        np.ravel(model.transformer_.inverse_transform(np.array(values).reshape(-1, 1)))
        for values in (found.rows.y, found.output)
    )
    return Reference(found.rows._replace(y=y), found.before, predicted)


def _apply(step: Any, X: Any, *, last: bool = True) -> Any:
    if isinstance(X, np.ndarray) and hasattr(step, "feature_names_in_"):
        X = pd.DataFrame(X, columns=step.feature_names_in_)
    return step.predict(X) if last and hasattr(step, "predict") else step.transform(X)
