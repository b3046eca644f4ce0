"""How many textbook laws each library recovers from 1,000 rows: ``[--only skgen]``.

The peers get columns and a target divided by their mean size, since Operon computes in float32
and gplearn has constants near 1 only. They get the functions that the laws need, and an additive
constant under 1% of the target's standard deviation is forgiven them.
"""

import argparse
import operator

import numpy as np
import pandas as pd
import sympy
from gplearn.genetic import SymbolicRegressor

from skgen import CorrectedFormulaRegressor, export_sympy

from .peers import operon
from .physics import LAWS, TUNING_LAWS, recovered
from .timing import on_single_threads, print_table

NOISES = (0.0, 0.01)
SEED = 7


def _operon(X: np.ndarray, y: np.ndarray) -> sympy.Expr:
    model = operon(SEED).set_params(
        allowed_symbols="add,sub,mul,div,sqrt,square,exp,log,sin,cos,constant,variable",
        max_length=20,
        objectives=["r2", "length"],
        model_selection_criterion="minimum_description_length",
        uncertainty=[0.01 * y.std()],
    )
    model.fit(np.asfortranarray(X), y)
    names = [f"x{j}" for j in range(X.shape[1])]
    return sympy.sympify(model.get_model_string(model.model_, 12, names))


def _gplearn(X: np.ndarray, y: np.ndarray) -> sympy.Expr:
    functions = ("add", "sub", "mul", "div", "sqrt", "log", "sin", "cos")
    names = [f"x{j}" for j in range(X.shape[1])]
    model = SymbolicRegressor(function_set=functions, feature_names=names, random_state=SEED)
    meaning = {"div": operator.truediv} | {name: getattr(operator, name) for name in functions[:3]}
    return sympy.sympify(str(model.fit(X, y)), meaning)


def run(library: str, name: str, noise: float) -> tuple[str, str, float, bool]:
    """Fit one library to one law, and say whether it found it."""
    law = LAWS[name]
    X, y = law.sample(noise, SEED)
    if library == "skgen":
        found = export_sympy(CorrectedFormulaRegressor(random_state=SEED).fit(X, y))
    else:
        x_unit, y_unit = abs(X).mean(axis=0), abs(y).mean()
        found = {"Operon": _operon, "gplearn": _gplearn}[library](X / x_unit, y / y_unit)
        offset, rest = found.as_coeff_Add()
        found = rest if abs(offset) * y_unit < 0.01 * y.std() else found
        units = zip(law.symbols(), x_unit, strict=True)
        found = y_unit * found.xreplace({symbol: symbol / unit for symbol, unit in units})
    return library, name, noise, recovered(found, law)


def main() -> None:
    """Print the counts, and the laws that skgen misses."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["skgen", "Operon", "gplearn"])
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    cases = [
        (library, name, noise) for library in options.only for name in LAWS for noise in NOISES
    ]
    results = pd.DataFrame(
        on_single_threads(run, cases, options.jobs), columns=["library", "law", "noise", "found"]
    )
    results["half"] = np.where(results["law"].isin(TUNING_LAWS), "tuning", "held out")
    counts = results.pivot_table("found", "library", ["noise", "half"], "sum", sort=False)
    header = ["Library", *(f"{noise:.0%} noise, {half} (of 15)" for noise, half in counts)]
    print_table(header, counts.itertuples())
    print(results.query("library == 'skgen' and not found").to_string(index=False))


if __name__ == "__main__":
    main()
