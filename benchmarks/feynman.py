"""How many of the 119 Feynman equations are recovered from 1,000 rows, without units.

A law is recovered if the formula, with its constants fitted again to clean labels, is exact and
has at most twice the law's nodes. Noise is a share of the labels' root mean square.
"""

import argparse
import csv
import time
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy
from scipy.optimize import least_squares

from skgen import CorrectedFormulaRegressor
from skgen.symbolic._operators import OPERATORS
from skgen.symbolic._program import Program, evaluate, fold
from skgen.symbolic._sympy import as_expression

from .tables import table_path
from .timing import on_single_threads, print_table

EXACT = 1e-8  # of the labels' root mean square


class Equation(NamedTuple):
    """A law, its unit, and the name, range and unit of each of its variables."""

    formula: str
    unit: str
    names: list[str]
    ranges: list[tuple[float, float]]
    units: list[str]

    def expression(self) -> sympy.Expr:
        """Return the law in plain symbols of its variables' names."""
        return sympy.sympify(self.formula, {name: sympy.Symbol(name) for name in self.names})

    def sample(
        self, noise: float, seed: int = 0, n_rows: int = 1000
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows uniformly; `noise` is a share of the labels' root mean square."""
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.uniform(*bounds, n_rows) for bounds in self.ranges])
        y = sympy.lambdify([sympy.Symbol(name) for name in self.names], self.expression())(*X.T)
        return X, y + noise * np.sqrt(np.mean(y**2)) * rng.normal(size=n_rows)


@cache
def read_equations() -> dict[str, Equation]:
    """Read the list of equations, by name."""
    equations = {}
    with table_path("feynman").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            cells = [variable.split() for variable in row["variables"].split(";")]
            names, units = [cell[0] for cell in cells], [cell[3] for cell in cells]
            ranges = [(float(cell[1]), float(cell[2])) for cell in cells]
            equations[row["name"]] = Equation(row["formula"], row["unit"], names, ranges, units)
    return equations


def nodes(expression: sympy.Expr) -> int:
    """Count leaves and operators, with one operator between each two terms or factors."""
    return sum(max(1, len(node.args) - 1) for node in sympy.preorder_traversal(expression))


def constant_positions(program: Program) -> list[int]:
    """Find a program's constants, apart from powers that are multiples of a half."""
    floats = [at for at, token in enumerate(program) if isinstance(token, float)]
    backwards = reversed(floats)  # the order in which `fold` meets them

    def apply(name: str, arguments: list[list[int]]) -> list[int]:
        if name == "power":
            arguments[1] = [at for at in arguments[1] if not float(2 * program[at]).is_integer()]
        return [at for positions in arguments for at in positions]

    return fold(program, lambda j: [], lambda value: [next(backwards)], apply)


def refitted(program: Program, X: np.ndarray, y: np.ndarray) -> Program:
    """Fit a program's constants again by least squares, from their present values."""
    positions = constant_positions(program)

    def scaled(factors: np.ndarray) -> Program:
        by = dict(zip(positions, factors.tolist(), strict=True))
        return [token * by[at] if at in by else token for at, token in enumerate(program)]

    def residuals(factors: np.ndarray) -> np.ndarray:
        return np.nan_to_num((evaluate(scaled(factors), X) - y) / abs(y).mean(), nan=1e6)

    if not positions:
        return program
    tight = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": 60}
    return scaled(least_squares(residuals, np.ones(len(positions)), **tight).x)


def recovered(program: Program, equation: Equation) -> bool:
    """Tell whether a program of the equation's columns is that law, on rows it has not seen."""
    found = as_expression(program, equation.names, OPERATORS)
    if nodes(found) > 2 * nodes(equation.expression()):
        return False
    X, y = equation.sample(0, seed=12345)
    error = evaluate(refitted(program, X, y), X) - y
    return bool(np.mean(error**2) <= EXACT**2 * np.mean(y**2))


def run(name: str, noise: float, seed: int, k: int) -> tuple[bool, float]:
    """Fit one equation, and return whether it was recovered and the CPU seconds."""
    equation = read_equations()[name]
    X, y = equation.sample(noise, seed)
    started = time.process_time()
    model = CorrectedFormulaRegressor(k_neighbors=k, random_state=seed).fit(X, y)
    seconds = time.process_time() - started
    return recovered(model.program_, equation), seconds


def main() -> None:
    """Print the counts and the misses."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", type=float, nargs="+", default=[0.0, 0.01])
    parser.add_argument("--k-neighbors", type=int, default=CorrectedFormulaRegressor().k_neighbors)
    parser.add_argument("--seed", type=int, default=2, help="the search was tuned on 0 and 1")
    parser.add_argument("--jobs", type=int, default=2)
    options, names = parser.parse_args(), list(read_equations())

    def summary(noise: float) -> tuple[str, int, float, str]:
        cases = [(name, noise, options.seed, options.k_neighbors) for name in names]
        found, seconds = zip(*on_single_threads(run, cases, options.jobs), strict=True)
        missed = [name for name, hit in zip(names, found, strict=True) if not hit]
        return f"{noise:.0%}", sum(found), float(np.mean(seconds)), ", ".join(missed)

    header = ["Noise", f"Recovered, of {len(names)}", "Mean CPU s", "Missed"]
    print_table(header, map(summary, options.noise))


if __name__ == "__main__":
    main()
