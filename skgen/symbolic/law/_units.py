"""Units: reading them, and working out those of a formula's constants.

A unit is a vector of powers of the named units that the caller used, so that a constant's unit
comes out in the caller's own terms.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..._tables.columns import DATE, DURATION
from .._program import Program, as_text
from ._form import Form, Node, as_tree, fresh_names, is_column, is_constant, linearize

NEGLIGIBLE = 1e-9  # of a power


class Units(NamedTuple):
    """The units of the columns and of the target."""

    columns: np.ndarray  # (columns, symbols)
    target: np.ndarray  # (symbols,)
    symbols: list[str]
    dimensions: np.ndarray  # (symbols, dimensions), powers of length, time and so on
    log_sizes: np.ndarray  # (symbols,), of each in pint's base units

    def is_number(self, unit: np.ndarray) -> bool:
        """Tell whether a unit is exactly 1, as ``N*s**2/(kg*m)`` is and ``km/m`` is not."""
        return bool(abs(np.append(unit @ self.dimensions, unit @ self.log_sizes)).max() < 1e-7)

    def text(self, unit: np.ndarray) -> str:
        """Write a unit as pint reads it; a pure number has the empty text."""
        if self.is_number(unit):
            return ""
        simpler = (u for u in [self.target, *self.columns] if self.is_number(unit - u))
        unit = min([unit, *simpler], key=np.count_nonzero)
        above, below = (
            [
                f"{symbol}**{power:.10g}".removesuffix("**1")
                for symbol, power in zip(self.symbols, sign * unit, strict=True)
                if power > NEGLIGIBLE
            ]
            for sign in (1, -1)
        )
        return "/".join(["*".join(above) or "1", *below])


def read_units(column_units: Mapping[str, Any], y_units: str) -> Units:
    """Parse the unit of each column, by its name, and the target's."""
    registry = _registry()
    places = [*(f"X_units for {name!r}" for name in column_units), "y_units"]
    parsed = list(map(_powers, [*column_units.values(), y_units], places))
    names = list(dict.fromkeys(name for powers in parsed[::-1] for name in powers))
    dimensions = [dict(registry.get_dimensionality(name)) for name in names]
    units = _matrix(parsed, names)
    return Units(
        units[:-1],
        units[-1],
        [registry.get_symbol(name) for name in names],
        _matrix(dimensions, sorted({kind for powers in dimensions for kind in powers})),
        np.log([abs(float(registry.get_root_units(name, False)[0])) for name in names]),
    )


def units_by_name(X_units: Any, names: Sequence[str], kinds: Sequence[str]) -> dict[str, Any]:
    """Pair the caller's columns with a list of units, or with a mapping that may omit some."""
    if not hasattr(X_units, "keys"):
        if len(X_units) != len(names):
            raise ValueError(f"X_units has {len(X_units)} units, but X has {len(names)} columns.")
        X_units = zip(names, X_units, strict=True)
    given = dict(X_units)
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"X_units names {unknown[0]!r}, which is not among {list(names)}.")
    for name, kind in zip(names, kinds, strict=True):
        if kind in (DATE, DURATION):
            if _powers(given.get(name), f"X_units for {name!r}") not in ({}, {"day": 1}):
                raise ValueError(f"X_units for {name!r} must be 'day', in which a {kind} is read.")
            given[name] = "day"
    return given


@cache
def _registry() -> Any:
    import pint  # with its definitions, half a second

    return pint.UnitRegistry()


def _powers(text: Any, place: str) -> dict[str, Any]:
    from pint.util import to_units_container

    try:
        return dict(to_units_container(_registry().parse_units("" if text is None else str(text))))
    except Exception as error:  # pint lets through whatever its tokenizer raises
        raise ValueError(
            f"{place} is {text!r}, which is not a unit such as 'm/s**2', or '' for none: {error}"
        ) from None


def _matrix(rows: list[dict[str, float]], keys: list[str]) -> np.ndarray:
    return np.array([[row.get(key, 0) for key in keys] for row in rows], float).reshape(
        len(rows), len(keys)
    )


class Balance:
    """Solves for the units of a form's constants, one equation of two units at a time.

    While it works, a unit also has a power of each constant's still unknown unit. Where an equation
    cannot hold, a constant of value 1 that carries the missing unit goes into `form`; or, with
    `mend` off, a ValueError is raised. Some constants' units may be `given`; those that no
    equation fixes are 1.
    """

    def __init__(
        self,
        form: Form,
        units: Units,
        columns: Sequence[str],
        *,
        mend: bool,
        given: Mapping[int, np.ndarray] = {},
    ) -> None:
        self.form, self._units, self._columns, self._mend = form, units, columns, mend
        self._n_symbols, k = len(units.symbols), len(form.names)
        self._solution = np.eye(self._n_symbols + k)  # each row in terms of what is still unknown
        for constant, unit in given.items():
            self._solution[self._n_symbols + constant] = self._known(unit)
        self._carried: list[np.ndarray] = []
        root = self._require(*self._visit(as_tree(form.program)), self._known(units.target))
        self.form = self.form._replace(program=root.program)

    @property
    def constant_units(self) -> list[np.ndarray]:
        """The unit of each constant of `form`."""
        return [*self._solution[self._n_symbols :, : self._n_symbols], *self._carried]

    @property
    def texts(self) -> list[str]:
        """The same as text."""
        return [self._units.text(unit) for unit in self.constant_units]

    def settled(self, n_constants: int) -> dict[int, np.ndarray]:
        """Return the units of those among the first constants that the equations fix."""
        n = self._n_symbols
        rows = enumerate(self._solution[n : n + n_constants])
        return {k: row[:n] for k, row in rows if (abs(row[n:]) <= NEGLIGIBLE).all()}

    def unit_of(self, program: Program) -> np.ndarray:
        """Return the unit of another program of the same columns and constants."""
        return (self._visit(as_tree(program))[1] @ self._solution)[: self._n_symbols]

    def _visit(self, node: Node) -> tuple[Node, np.ndarray]:
        token, children = node
        one = np.zeros(len(self._solution))
        if is_constant(token):
            return node, self._solution[self._n_symbols + ~token].copy()
        if not children:
            return node, self._known(self._units.columns[token]) if is_column(token) else one
        (first, unit), *rest = map(self._visit, children)
        if not rest:
            if token in ("neg", "abs", "root"):
                return Node(token, (first,)), unit / (2 if token == "root" else 1)
            return Node(token, (self._require(first, unit, one),)), one
        second, other = rest[0]
        if token in ("mul", "quotient"):
            unit = unit + other if token == "mul" else unit - other
        elif token != "power":
            if isinstance(first.token, float):  # a bare number can take the unit itself
                first, unit = self._require(first, unit, other), other
            second = self._require(second, other, unit)
        elif any(map(is_column, second.program)):
            first, second = self._require(first, unit, one), self._require(second, other, one)
            unit = one
        else:
            second = self._require(second, other, one)
            unit = unit * linearize(second.program, np.empty((1, 0)), self.form.values)[0][0]
        return Node(token, (first, second)), unit

    def _require(self, node: Node, unit: np.ndarray, wanted: np.ndarray) -> Node:
        """Make `node`'s unit the wanted one."""
        n, gap = self._n_symbols, (wanted - unit) @ self._solution
        if len(unknown := n + np.flatnonzero(abs(gap[n:]) > NEGLIGIBLE)):
            solved = unknown[-1]
            self._solution -= np.outer(self._solution[:, solved], gap / gap[solved])
            return node
        if self._units.is_number(gap[:n]) or (isinstance(node.token, float) and not node.token):
            return node
        program, names, values = self.form
        if not self._mend:
            piece = as_text(node.program, [*self._columns, *names[::-1]])
            has, needs = (self._units.text((u @ self._solution)[:n]) or "1" for u in (unit, wanted))
            raise ValueError(
                f"template does not agree with the units: {piece} is in {has}, but its place "
                f"needs {needs}. Multiply it by a constant, which can carry the difference."
            )
        node, value = _with_factor(node, ~len(names))
        name = next(fresh_names([*self._columns, *names]))
        self.form = Form(program, [*names, name], np.append(values, value))
        self._carried.append(gap[:n])
        return node

    def _known(self, unit: np.ndarray) -> np.ndarray:
        return np.pad(unit, (0, len(self._solution) - len(unit)))


def _with_factor(node: Node, constant: int) -> tuple[Node, float]:
    """Put a constant in front of a product, or in place of its number; also return its value."""
    if node.token in ("mul", "quotient"):
        first, value = _with_factor(node.children[0], constant)
        return Node(node.token, (first, node.children[1])), value
    if isinstance(node.token, float):
        return Node(constant), node.token
    return Node("mul", (Node(constant), node)), 1.0
