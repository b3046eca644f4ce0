"""A formula as machine code in which instruction ``i`` writes register ``i``."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import _machine as machine
from ._expression import COLUMN, COS, EXP, GROUP, LOG, SIMPLE_POWERS, SIN, TANH, Factor, Sum, Term

_FUNCTION = {
    EXP: machine.EXP,
    LOG: machine.LN,
    SIN: machine.SIN,
    COS: machine.COS,
    TANH: machine.TANH,
}
_POWER = {
    0.5: (machine.SQRT,),
    1.0: (),
    1.5: (machine.SQRT, machine.CUBE),
    2.0: (machine.SQUARE,),
    3.0: (machine.CUBE,),
    4.0: (machine.SQUARE, machine.SQUARE),
}


class Tape(NamedTuple):
    """Machine code whose last register is the formula; each other one is read once."""

    code: np.ndarray
    constants: np.ndarray
    fitted: np.ndarray  # the instructions whose constants are fitted


class Recorder:
    """Writes a formula's tape, and notes where each sum and term ends up."""

    def __init__(self, formula: Sum) -> None:
        self._code: list[int] = []
        self._constants: list[float] = []
        self._fitted: list[int] = []
        # For each sum, in the order of `sums`: its register, and those of its terms' products.
        self.registers: list[tuple[int, list[int]]] = []
        self._sum(formula)
        self.tape = Tape(
            np.array(self._code, dtype=np.int32).reshape(-1, 4),
            np.array(self._constants),
            np.array(self._fitted, dtype=np.int64),
        )

    def _emit(self, op: int, a: int, b: int = 0, constant: float = 0) -> int:
        out = len(self._constants)
        self._code += op, out, a, b
        self._constants.append(float(constant))
        if isinstance(constant, float):
            self._fitted.append(out)
        return out

    def _sum(self, formula: Sum) -> int:
        slot, products, total = len(self.registers), [], -1
        self.registers.append((0, []))
        for coefficient, factors in formula:
            product = -1
            for factor in factors:
                value = self._factor(*factor)
                product = value if product < 0 else self._emit(machine.MUL, product, value)
            products.append(product)
            if product < 0:
                op = machine.FILL if total < 0 else machine.SHIFT
                total = self._emit(op, max(total, 0), 0, coefficient)
            elif total < 0:
                total = self._emit(machine.SCALE, product, 0, coefficient)
            else:
                total = self._emit(machine.ADD_SCALED, total, product, coefficient)
        self.registers[slot] = total, products
        return total

    def _factor(self, kind: int, argument: Sum, power: float) -> int:
        if kind == COLUMN:
            value = self._emit(machine.LOAD, argument)  # type: ignore[arg-type]
        else:
            value = self._sum(argument)
            if kind != GROUP:
                value = self._emit(_FUNCTION[kind], value)
        if power not in SIMPLE_POWERS:
            logarithm = self._emit(machine.LN, value)
            return self._emit(machine.EXP, self._emit(machine.SCALE, logarithm, 0, power))
        for op in _POWER[abs(power)]:
            value = self._emit(op, value)
        return value if power > 0 else self._emit(machine.RECIPROCAL, value)


def with_constants(formula: Sum, values: Iterator[float]) -> Sum:
    """Put new values, in the tape's order, in place of the fitted constants."""
    terms = []
    for coefficient, factors in formula:
        new = []
        for kind, argument, power in factors:
            if kind != COLUMN:
                argument = with_constants(argument, values)
            new.append(Factor(kind, argument, power if power in SIMPLE_POWERS else next(values)))
        fitted = isinstance(coefficient, float)
        terms.append(Term(next(values) if fitted else coefficient, tuple(new)))
    return tuple(terms)
