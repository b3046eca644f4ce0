"""Random starting values that suit a formula and the rows, whatever their units.

A constant's size follows from its place. The argument of ``exp`` or ``sin`` must be of modest size,
or vary by a modest amount, and the two sides of a sum must be comparable or cancel at some row.
So a wanted size is handed down from each operator to the constants that can meet it.
"""

from typing import Any

import numpy as np

from .._operators import OPERATORS
from .._program import Program
from ._form import Node, as_tree, is_column, is_constant

# Ranges of magnitudes; each is drawn uniformly in its logarithm.
PLAIN = (0.1, 10)  # of a factor that nothing else decides, and of one term over another
ARGUMENT = (0.05, 100)  # of a function
EXPONENT = (0.2, 6)
BEYOND = (0.01, 10)  # of a sum's zero past the rows, in ranges of its other term


def draw_starts(
    program: Program,
    n_constants: int,
    X: np.ndarray,
    y: np.ndarray,
    n_rows: int,
    n_starts: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return ``(n_starts, n_constants)`` values, from a sample of a table of `n_rows` rows."""
    draw = _Draw(X, n_rows, n_starts, rng)
    with np.errstate(all="ignore"):
        draw.fill(as_tree(program), draw.size_of(y))
    return np.hstack([draw.values[k] for k in range(n_constants)])


class _Draw:
    """Many starts at once: a wanted size is ``(starts, 1)``, and a value ``(starts, rows)``."""

    def __init__(self, X: np.ndarray, n_rows: int, n_starts: int, rng: np.random.Generator) -> None:
        self._X, self._n_rows, self._rng, self._shape = X, n_rows, rng, (n_starts, 1)
        self._all_positive = self._chance(0.4)  # as people tend to write their constants
        self.values: dict[int, np.ndarray] = {}

    def fill(self, node: Node, wanted: np.ndarray) -> Any:
        """Set the open constants under `node` so that it is about `wanted`; return its values."""
        token, children = node
        if is_constant(token):
            return self.values.setdefault(~token, np.where(self._all_positive, abs(wanted), wanted))
        if not children:
            return self._X[:, token] if is_column(token) else token
        if len(children) == 1:
            return OPERATORS[token].function(self.fill(children[0], self._argument(token, wanted)))
        if token == "power":
            return self._power(children[0], children[1], wanted)
        # The side that the rows decide goes first, and the other adapts to it.
        swapped = self._freedom(children[0]) > self._freedom(children[1])
        first, second = children[::-1] if swapped else children
        if token in ("mul", "quotient"):
            known = self.fill(first, self._magnitude(*PLAIN))
            size = self.size_of(known)
            needed = (
                wanted / size if token == "mul" else wanted * size if swapped else size / wanted
            )
        else:
            known = self.fill(first, wanted)
            needed = self._counterpart(-known if token == "add" else known)
        other = self.fill(second, needed)
        return OPERATORS[token].function(*((other, known) if swapped else (known, other)))

    def size_of(self, values: Any) -> np.ndarray:
        """Return the value at a random row, or else the range of all rows."""
        low, at_row, high = self._landmarks(values)
        by_range = (high > low) & (self._chance(0.4) | (at_row == 0))
        return np.where(by_range, np.copysign(high - low, at_row), at_row)

    def _counterpart(self, values: Any) -> np.ndarray:
        """Return a number that equals `values` at a row or just past all, or is of their size."""
        low, at_row, high = self._landmarks(values)
        step = (high - low) * self._signed(*BEYOND)
        past = np.where(step > 0, high, low) + step
        equal = np.where(self._chance(0.75), at_row, past)
        comparable = self.size_of(values) * self._signed(*PLAIN)
        return np.where((high > low) & self._chance(0.6), equal, comparable)

    def _argument(self, name: str, wanted: np.ndarray) -> np.ndarray:
        match name:
            case "neg":
                return -wanted
            case "abs":
                return wanted
            case "root":
                return wanted**2
            case "ln":
                return self._magnitude(*ARGUMENT)
            case "arcsin" | "arccos":
                return self._signed(ARGUMENT[0], 1)
            case "sin" | "cos":  # up to half a cycle a row; fast cycles need as fine a grid as slow
                fastest = np.pi * self._n_rows
                evenly = self._rng.uniform(-fastest, fastest, self._shape)
                return np.where(self._chance(0.5), evenly, self._signed(0.5, fastest))
        return self._signed(*ARGUMENT)

    def _power(self, base: Node, exponent: Node, wanted: np.ndarray) -> Any:
        power = self.fill(exponent, self._signed(*EXPONENT))
        if any(map(is_column, exponent.program)):
            needed = np.exp(self._signed(*ARGUMENT) / self.size_of(power))
        else:
            needed = abs(wanted) ** np.divide(1, power)
        return np.power(self.fill(base, needed), power)

    def _freedom(self, node: Node) -> int:
        """Return 0 if no open constant can scale the node, 2 if it has no column, and else 1."""
        if not self._can_scale(node):
            return 0
        return 1 if any(map(is_column, node.program)) else 2

    def _can_scale(self, node: Node) -> bool:
        token, children = node
        if token in ("add", "sub", "min", "max"):
            return self._can_scale(children[0]) and self._can_scale(children[1])
        if token in ("mul", "quotient"):
            return self._can_scale(children[0]) or self._can_scale(children[1])
        if token in ("neg", "abs", "root", "power"):
            return self._can_scale(children[0])
        return is_constant(token) and ~token not in self.values

    def _landmarks(self, values: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each start's lowest value, its value at a random row, and its highest."""
        values = np.atleast_2d(values)
        rows = self._rng.integers(values.shape[1], size=self._shape)
        at_row = np.take_along_axis(values, rows, axis=1)
        return values.min(axis=1, keepdims=True), at_row, values.max(axis=1, keepdims=True)

    def _magnitude(self, low: float, high: float) -> np.ndarray:
        return np.exp(self._rng.uniform(np.log(low), np.log(high), self._shape))

    def _signed(self, low: float, high: float) -> np.ndarray:
        return np.where(self._chance(0.5), 1, -1) * self._magnitude(low, high)

    def _chance(self, probability: float) -> np.ndarray:
        return self._rng.random(self._shape) < probability
