"""Nonlinear regression without starting values: NIST's certified problems, and synthetic laws.

The peer is SciPy's ``least_squares`` from a start of all ones, which is ``curve_fit``'s default.
"""

import argparse
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from skgen import CorrectedFormulaRegressor
from skgen.symbolic.law._form import linearize
from skgen.symbolic.law._template import parse_template

from .tables import DATA
from .timing import print_table

ROWS = 120
NOISE = 0.02  # of the labels' standard deviation

# The law, its constants in their order of appearance, and the range of x.
LAWS = {
    "Michaelis-Menten": ("v*x/(k + x)", [3e-7, 4e-5], (1e-6, 5e-4)),
    "Hill": ("lo + (hi - lo)/(1 + (k/x)**n)", [5, 95, 3e-8, 2.5], (0, 2e-7)),
    "Arrhenius": ("a*exp(-e/(8.314*x))", [2e11, 85e3], (290, 380)),
    "Antoine": ("10**(a - b/(c + x))", [8.07, 1730, 233], (1, 100)),
    "Gompertz": ("a*exp(-b*exp(-c*x))", [3e6, 9, 0.04], (0, 150)),
    "Richards": ("a/(1 + exp(b - c*x))**(1/d)", [60, 8, 0.02, 2], (50, 900)),
    "Logistic in years": ("a/(1 + exp(-r*(x - m)))", [11e9, 0.03, 1995], (1900, 2060)),
    "Weibull": ("a*(1 - exp(-(x/s)**k))", [0.9, 4200, 3.3], (0, 9000)),
    "Stretched decay": ("a*exp(-(x/s)**b) + c", [12, 3e-9, 0.6, 1], (0, 3e-8)),
    "Two decays": ("a + b*exp(-c*x) + d*exp(-e*x)", [1, 9, 3e-3, -7, 0.02], (0, 1500)),
    "Three decays": (
        "a*exp(-x/b) + c*exp(-x/d) + e*exp(-x/f)",
        [5, 10, 3, 90, 1, 700],
        (0, 1000),
    ),
    "Absorption": ("d*a/(a - e)*(exp(-e*x) - exp(-a*x))", [40, 1.5, 0.08], (0, 24)),
    "Power": ("a*(x - c)**b", [0.02, 37, 1.8], (40, 90)),
    "Critical": ("a*(1 - x/c)**b", [7, 630, 0.36], (300, 625)),
    "Sine": ("a*sin(w*x + p) + c", [2, 0.9, 1, 10], (0, 150)),
    "Damped": ("a*exp(-x/s)*cos(2*pi*f*x + p)", [5, 2e-3, 3100, -0.7], (0, 5e-3)),
    "Beats": ("a*sin(b*x + c) + d*sin(e*x + f)", [1, 5, 0.3, 0.6, 6.1, 2], (0, 15)),
    "Seasons": ("a + b*x + c*cos(2*pi*(x - d)/e)", [-2e3, 1.2, 3, 0.3, 1], (1990, 2005)),
    "Lorentzian": ("a/(1 + ((x - m)/g)**2) + c", [30, 9.19e9, 2e3, 4], (9.18995e9, 9.19008e9)),
    "Resonance": ("a/sqrt((w**2 - x**2)**2 + (g*x)**2)", [1e5, 310, 20], (100, 600)),
    "Blended peaks": (
        "a + b*x + c*exp(-((x - d)/e)**2) + f*exp(-((x - g)/h)**2)",
        [20, -0.02, 9, 540, 9, 6, 556, 8],
        (480, 620),
    ),
    "Three peaks": (
        "a*exp(-((x - b)/c)**2) + d*exp(-((x - e)/f)**2) + g*exp(-((x - h)/i)**2)",
        [9, -3, 0.4, 2, 0.5, 0.25, 5, 2.5, 0.9],
        (-6, 6),
    ),
    "Rational": (
        "(a + b*x + c*x**2 + d*x**3)/(1 + e*x + f*x**2 + g*x**3)",
        [4, 0.9, -0.05, 0.004, 0.03, 0.012, 2e-4],
        (-25, 40),
    ),
    "Planck": ("a/x**5/(exp(b/x) - 1)", [1.2e-16, 2.5e-6], (2e-7, 3e-6)),
    "Diode": ("i*(exp(x/v) - 1)", [2e-12, 0.03], (0.4, 0.7)),
    "Morse": ("d*(1 - exp(-a*(x - r)))**2 + c", [4.7, 1.9e10, 7.4e-11, -31], (4e-11, 3e-10)),
    "Edge": ("a + b*erf((x - m)/s)", [100, 40, -1520, 12], (-1700, -1400)),
    "Kink": ("a + b*max(x - k, 0) + c*x", [3, 0.8, 61, 0.1], (20, 90)),
    "Slit": ("a*(sin(k*(x - m))/(k*(x - m)))**2", [8, 900, 1.3e-3], (-0.012, 0.012)),
    "Log-normal": ("a/x*exp(-(log(x) - m)**2/(2*s**2))", [5e4, 7, 0.5], (10, 5000)),
}


class Problem(NamedTuple):
    """A template of the column x0, rows, the least residual sum, and any certified errors."""

    name: str
    template: str
    X: np.ndarray
    y: np.ndarray
    residual_sum: float
    errors: list[float]


def read_certified(path: Path) -> Problem:
    """Read one of NIST's files whose model has the form ``y = ...``."""
    text = path.read_text()
    model = re.search(r"\n\s+y\s+=(.*?)\+\s+e\s*\n", text, re.DOTALL)[1]
    template = re.sub(r"\bx\b", "x0", model).replace("[", "(").replace("]", ")")
    errors = [float(line.split()[-1]) for line in re.findall(r"\n\s+b\d+ =.*", text)]
    residual_sum = float(re.search(r"Sum of Squares:\s+(\S+)", text)[1])
    table = np.loadtxt(path, skiprows=60)
    return Problem(path.stem, template, table[:, 1:], table[:, 0], residual_sum, errors)


def synthetic(seed: int) -> Iterator[Problem]:
    """Draw each law with noise; the least residual sum is SciPy's from the true constants."""
    rng = np.random.default_rng(seed)
    for name, (law, truth, bounds) in LAWS.items():
        template, X = re.sub(r"\bx\b", "x0", law), np.sort(rng.uniform(*bounds, (ROWS, 1)), axis=0)
        y = as_function(template, X)[0](np.array(truth, float))
        problem = Problem(name, template, X, y + rng.normal(0, NOISE * y.std(), ROWS), np.nan, [])
        yield problem._replace(residual_sum=with_scipy(problem, np.array(truth, float)))


def as_function(template: str, X: np.ndarray) -> tuple[Callable, int]:
    """Return the template's values as a function of its constants, and how many there are."""
    program, names, _ = parse_template(template, ["x0"])
    return lambda values: linearize(program, X, values)[0], len(names)


def with_scipy(problem: Problem, start: np.ndarray | float = 1.0) -> float:
    """Return the residual sum that SciPy reaches from a start."""
    function, n_constants = as_function(problem.template, problem.X)

    def residuals(factors: np.ndarray) -> np.ndarray:
        return np.nan_to_num((function(start * factors) - problem.y) / problem.y.std(), nan=1e9)

    with np.errstate(all="ignore"):
        fit = least_squares(residuals, np.ones(n_constants), method="lm", ftol=1e-12, xtol=1e-12)
        return float(np.sum(fit.fun**2) * problem.y.var())


def run(problem: Problem, seed: int) -> tuple[bool, bool, float]:
    """Return whether skgen and SciPy reach the optimum, and skgen's CPU seconds."""
    model = CorrectedFormulaRegressor(
        template=problem.template, loss="squared_error", k_neighbors=0, random_state=seed
    )
    started = time.process_time()
    model.fit(problem.X, problem.y)
    seconds = time.process_time() - started
    residual_sum = np.sum((model.predict(problem.X) - problem.y) ** 2)
    solved = residual_sum <= problem.residual_sum * (1 + 1e-5)
    if problem.errors:  # sorted, as like terms may be in another order
        errors = sorted(constant["standard_error"] for constant in model.constants_)
        solved &= np.allclose(errors, sorted(problem.errors), rtol=0.01, atol=0)
        solved &= residual_sum >= problem.residual_sum * (1 - 1e-5)
    return bool(solved), with_scipy(problem) <= problem.residual_sum * (1 + 1e-5), seconds


def main() -> None:
    """Print how many problems are solved, over all seeds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11, 12])
    seeds = parser.parse_args().seeds
    certified = [read_certified(path) for path in sorted(DATA.rglob("nist/*.dat"))]

    def summary(title: str, problems: Callable[[int], Iterator[Problem]]) -> tuple:
        cases = [(problem, seed) for seed in seeds for problem in problems(seed)]
        ours, peer, seconds = zip(*(run(*case) for case in cases), strict=True)
        missed = [problem.name for (problem, _), hit in zip(cases, ours, strict=True) if not hit]
        times = float(np.median(seconds)), max(seconds)
        return title, len(cases), sum(ours), sum(peer), *times, ", ".join(missed)

    header = ["Problems", "Fits", "skgen", "SciPy", "Median CPU s", "Longest", "Missed"]
    print_table(
        header, [summary("NIST", lambda _: iter(certified)), summary("Synthetic", synthetic)]
    )


if __name__ == "__main__":
    main()
