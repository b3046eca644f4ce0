"""A formula as machine code in which instruction ``i`` writes register ``i``."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._core.jit import kernel, lean_kernel
from .. import _machine as machine
from .._machine import BLOCK, OP, OUT, STRIDE, A, B, aligned, execute
from ._expression import COLUMN, GROUP, SIMPLE_POWERS, Factor, Path, Sum, Term

# The instruction for each kind of factor; a group needs none.
_INSTRUCTION = (
    *(machine.LOAD, -1, machine.EXP, machine.LN, machine.SIN, machine.COS),
    *(machine.TANH, machine.ASIN, machine.ATAN),
)
_SIMPLE_POWERS = tuple(sorted(SIMPLE_POWERS))
# A flat formula has three numbers for each part, in postfix order. A factor is its kind, column and
# power; a term is one of these marks (plus FIXED), its number of factors and its coefficient.
FIRST_TERM, NEXT_TERM, FIXED = 16, 17, 2
MOST_INSTRUCTIONS = 5  # that one part needs


class Tape(NamedTuple):
    """Machine code whose last register is the formula; each other one is read once."""

    code: np.ndarray
    constants: np.ndarray
    fitted: np.ndarray  # the instructions whose constants are fitted

    def fingerprint(self) -> int:
        """Hash the bytes, which tell -1.0 from -2.0 as the numbers' own hashes do not."""
        return hash((self.code.tobytes(), self.constants.tobytes()))


class Place(NamedTuple):
    """A register that holds the product of a sum's term, or the whole sum at position -1."""

    path: Path
    inner: Sum
    position: int
    register: int


def record(formula: Sum) -> Tape:
    """Write a formula's tape."""
    return Tape(*_assemble(np.array(_flattened(formula, []), dtype=np.float64))[:3])


def record_with_places(formula: Sum) -> tuple[Tape, list[Place]]:
    """Write a formula's tape, and note where each sum and product ends up."""
    code, constants, fitted, ends = _assemble(np.array(_flattened(formula, []), dtype=np.float64))
    places = []
    for (path, inner, position), (product, total) in zip(
        _terms(formula), ends.tolist(), strict=True
    ):
        if product >= 0:
            places.append(Place(path, inner, position, product))
        if position == len(inner) - 1:
            places.append(Place(path, inner, -1, total))
    return Tape(code, constants, fitted), places


def _terms(formula: Sum, path: Path = ()) -> Iterator[tuple[Path, Sum, int]]:
    """Yield each term's sum and position in it, in postfix order."""
    for i, term in enumerate(formula):
        for j, factor in enumerate(term.factors):
            if factor.kind != COLUMN:
                yield from _terms(factor.argument, (*path, i, j))
        yield path, formula, i


def _flattened(formula: Sum, flat: list[float]) -> list[float]:
    mark = FIRST_TERM
    for coefficient, factors, fixed in formula:
        for factor in factors:
            if factor[0] == COLUMN:
                flat += factor
            else:
                _flattened(factor[1], flat)
                flat += factor[0], 0, factor[2]
        flat += mark + FIXED * fixed, len(factors), coefficient
        mark = NEXT_TERM
    return flat


@lean_kernel
def _emit(code: np.ndarray, last: int, op: int, a: int, b: int) -> int:
    code[last + 1, OP], code[last + 1, OUT], code[last + 1, A], code[last + 1, B] = (
        op,
        last + 1,
        a,
        b,
    )
    return last + 1


@lean_kernel
def _emit_simple_power(code: np.ndarray, last: int, power: float) -> int:
    size = abs(power)
    for op, is_needed in (
        (machine.SQRT, size in (0.5, 1.5)),
        (machine.CUBE, size in (1.5, 3.0)),
        (machine.SQUARE, size in (2.0, 4.0)),
        (machine.SQUARE, size == 4),
        (machine.RECIPROCAL, power < 0),
    ):
        if is_needed:
            last = _emit(code, last, op, last, 0)
    return last


@kernel
def _assemble(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return a flat formula's tape, and each term's product (or -1) and running total."""
    n_parts = len(flat) // 3
    code = np.empty((MOST_INSTRUCTIONS * n_parts, 4), np.int32)
    constants, is_fitted = np.zeros(len(code)), np.zeros(len(code), np.bool_)
    stack, ends = np.empty(n_parts, np.int64), np.empty((n_parts, 2), np.int64)
    last, depth, n_terms = -1, 0, 0
    for part in range(n_parts):
        kind, count, number = int(flat[3 * part]), int(flat[3 * part + 1]), flat[3 * part + 2]
        if kind < FIRST_TERM:
            if kind != GROUP:
                last = _emit(code, last, _INSTRUCTION[kind], count if kind == COLUMN else last, 0)
            depth -= kind != COLUMN
            if number in _SIMPLE_POWERS:
                last = _emit_simple_power(code, last, number)
            else:
                last = _emit(code, last, machine.LN, last, 0)
                last = _emit(code, last, machine.SCALE, last, 0)
                constants[last], is_fitted[last] = number, True
                last = _emit(code, last, machine.EXP, last, 0)
        else:
            depth -= count
            product = stack[depth] if count else -1
            for factor in range(1, count):
                product = last = _emit(code, last, machine.MUL, product, stack[depth + factor])
            if kind % FIXED == FIRST_TERM % FIXED:
                last = _emit(
                    code, last, machine.SCALE if count else machine.FILL, max(product, 0), 0
                )
            else:
                depth -= 1
                op = machine.ADD_SCALED if count else machine.SHIFT
                last = _emit(code, last, op, stack[depth], max(product, 0))
            constants[last], is_fitted[last] = number, kind <= NEXT_TERM
            ends[n_terms, 0], ends[n_terms, 1] = product, last
            n_terms += 1
        stack[depth] = last
        depth += 1
    return code[: last + 1], constants[: last + 1], np.flatnonzero(is_fitted), ends[:n_terms]


def with_fitted(formula: Sum, tape: Tape) -> Sum:
    """Give a formula the constants that its tape has now."""
    return _with_constants(formula, iter(tape.constants[tape.fitted].tolist()))


def _with_constants(formula: Sum, values: Iterator[float]) -> Sum:
    terms = []
    for coefficient, factors, fixed in formula:
        new = []
        for factor in factors:
            kind, argument, power = factor
            if kind != COLUMN:
                argument = _with_constants(argument, values)
            if power not in SIMPLE_POWERS:
                factor = Factor(kind, argument, next(values))
            elif kind != COLUMN:
                factor = Factor(kind, argument, power)
            new.append(factor)
        terms.append(Term(coefficient if fixed else next(values), tuple(new), fixed))
    return tuple(terms)


@kernel
def run_tape(tape: Tape, columns: np.ndarray) -> np.ndarray:
    """Return a formula's values on ``(n_columns, n_rows)`` columns."""
    registers, out = aligned(len(tape.code), STRIDE), np.empty(columns.shape[1])
    for start in range(0, len(out), BLOCK):
        size = min(BLOCK, len(out) - start)
        execute(tape.code, tape.constants, columns, start, size, registers)
        for i in range(size):
            out[np.uint64(start + i)] = registers[len(tape.code) - 1, i]
    return out
