"""Textbook physics formulas, and the test of whether a fitted formula is one of them."""

from typing import NamedTuple

import numpy as np
import sympy

TOLERANCE = 0.01


class Law(NamedTuple):
    """A formula, and the range that each variable is drawn from, in SI units."""

    formula: str
    ranges: dict[str, tuple[float, float]]

    def sample(
        self, noise: float, seed: int = 0, n_rows: int = 1000
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows; `noise` is in the target's standard deviations."""
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.uniform(*bounds, n_rows) for bounds in self.ranges.values()])
        y = sympy.lambdify(self.symbols(), self.expression())(*X.T)
        return X, y + noise * y.std() * rng.normal(size=n_rows)

    def symbols(self) -> list[sympy.Symbol]:
        """Return the symbols x0, x1, ... that stand for the variables."""
        return list(sympy.symbols(f"x:{len(self.ranges)}"))

    def expression(self) -> sympy.Expr:
        """Return the formula in those symbols."""
        return sympy.sympify(self.formula, dict(zip(self.ranges, self.symbols(), strict=True)))


def _law(formula: str, **ranges: tuple[float, float]) -> Law:
    return Law(formula, ranges)


# Listed in pairs of like difficulty; the first of each pair is for tuning.
LAWS = {
    "kinetic energy": _law("m*v**2/2", m=(1, 50), v=(1, 30)),
    "centripetal force": _law("m*v**2/r", m=(1, 50), v=(1, 30), r=(2, 20)),
    "gravitation": _law("6.674e-11*m*M/r**2", m=(1e3, 1e4), M=(1e24, 6e24), r=(7e6, 2e7)),
    "Coulomb's law": _law("8.988e9*q*Q/r**2", q=(1e-9, 9e-9), Q=(1e-9, 9e-9), r=(0.02, 0.1)),
    "pendulum period": _law("2*pi*sqrt(L/g)", L=(0.2, 3), g=(1.6, 25)),
    "Kepler's third law": _law("2*pi*sqrt(a**3/(6.674e-11*M))", a=(5e10, 8e11), M=(1e30, 5e30)),
    "Stefan-Boltzmann law": _law("5.67e-8*e*A*T**4", e=(0.1, 1), A=(0.5, 5), T=(300, 1500)),
    "Poiseuille flow": _law(
        "pi*p*r**4/(8*mu*L)", p=(1e3, 1e4), r=(2e-3, 6e-3), mu=(1e-3, 5e-3), L=(1, 5)
    ),
    "distance travelled": _law("v*t + a*t**2/2", v=(1, 20), a=(1, 10), t=(0.5, 6)),
    "Bernoulli pressure": _law(
        "p + rho*v**2/2 + 9.81*rho*h", p=(5e4, 2e5), rho=(700, 1400), v=(1, 15), h=(1, 10)
    ),
    "projectile range": _law("v**2*sin(2*theta)/g", v=(5, 40), theta=(0.1, 1.4), g=(3, 12)),
    "magnetic force": _law(
        "q*v*B*sin(theta)", q=(1e-6, 5e-6), v=(100, 900), B=(0.1, 2), theta=(0.1, 3)
    ),
    "radioactive decay": _law("N*exp(-k*t)", N=(1e3, 1e4), k=(0.05, 0.5), t=(0.5, 10)),
    "Arrhenius rate": _law("A*exp(-U/(8.314*T))", A=(1e3, 1e4), U=(5e3, 2e4), T=(300, 900)),
    "parallel resistors": _law("R*r/(R + r)", R=(10, 1000), r=(10, 1000)),
    "centre of mass": _law("(m*r + M*R)/(m + M)", m=(1, 10), M=(1, 10), r=(1, 5), R=(1, 5)),
    "isothermal work": _law(
        "8.314*n*T*log(W/V)", n=(1, 5), T=(250, 600), V=(0.01, 0.05), W=(0.01, 0.1)
    ),
    "rocket equation": _law("u*log(M/m)", u=(2e3, 4.5e3), M=(2e4, 1e5), m=(2e3, 1.5e4)),
    "relativistic momentum": _law(
        "m*v/sqrt(1 - v**2/2.998e8**2)", m=(1e-27, 5e-27), v=(1e7, 2.7e8)
    ),
    "time dilation": _law("t/sqrt(1 - v**2/2.998e8**2)", t=(1, 10), v=(1e7, 2.7e8)),
    "Doppler shift": _law("f*(c + u)/(c - v)", f=(200, 2000), c=(300, 360), u=(5, 100), v=(5, 150)),
    "velocity addition": _law("(u + v)/(1 + u*v/2.998e8**2)", u=(1e7, 2.9e8), v=(1e7, 2.9e8)),
    "impedance": _law("sqrt(R**2 + (w*L)**2)", R=(10, 200), w=(100, 1000), L=(0.02, 0.3)),
    "final speed": _law("sqrt(v**2 + 2*a*s)", v=(1, 30), a=(1, 10), s=(1, 50)),
    "charging capacitor": _law(
        "V*(1 - exp(-t/(R*C)))", V=(1, 12), t=(0.1, 3), R=(1e3, 5e3), C=(1e-4, 5e-4)
    ),
    "Planck oscillator": _law("6.626e-34*f/(exp(4.799e-11*f/T) - 1)", f=(2e12, 3e13), T=(200, 900)),
    "Lorentz force": _law(
        "q*(F + B*v*sin(theta))", q=(1, 5), F=(1, 10), B=(0.5, 3), v=(1, 5), theta=(0.1, 3)
    ),
    "interference": _law("J + K + 2*sqrt(J*K)*cos(delta)", J=(1, 5), K=(1, 5), delta=(0, 6.28)),
    "normal density": _law("exp(-x**2/2)/sqrt(2*pi)", x=(-3, 3)),
    "damped oscillation": _law("A*exp(-0.4*t)*cos(3*t)", A=(1, 5), t=(0, 6)),
}
TUNING_LAWS = tuple(LAWS)[::2]


def recovered(found: sympy.Expr, law: Law) -> bool:
    """Tell whether `found` has the law's structure, with every constant within 1%.

    Both are brought to one ratio of expanded sums, with the variables taken as positive where
    their range is. Their terms must then pair off; a spare term fails, however small.
    """
    real = {
        symbol: sympy.Symbol(symbol.name, **{"positive" if low >= 0 else "real": True})
        for symbol, (low, _) in zip(law.symbols(), law.ranges.values(), strict=True)
    }
    truth = law.expression().xreplace(real).evalf()
    if sympy.count_ops(found) > 3 * sympy.count_ops(truth) + 10:
        return False
    found = found.replace(sympy.Abs, lambda inner: inner).xreplace(real).evalf()
    # Squaring both takes care of what stands inside a root in one, and outside it in the other.
    row = dict(zip(real.values(), law.sample(0)[0][0], strict=True))
    if not (found / truth).subs(row).is_positive:
        return False
    return any(_alike(_ratio(found**n), _ratio(truth**n), n * TOLERANCE) for n in (1, 2))


def _ratio(expression: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    exact = expression.replace(
        lambda e: e.is_Pow and e.exp.is_Float and float(2 * e.exp).is_integer(),
        lambda e: e.base ** sympy.Rational(e.exp),
    )
    # Functions are opaque, and all exponentials of a sum are one.
    top, bottom = sympy.together(sympy.expand_log(exact, force=True)).as_numer_denom()
    top, bottom = sympy.expand(top), sympy.expand(bottom)
    lead = min(_terms(bottom), key=lambda term: _skeleton(term[1]))
    return top / lead[0], bottom / lead[0]


def _terms(expression: sympy.Expr) -> list[tuple[float, sympy.Expr]]:
    pairs = (
        term.as_independent(*term.free_symbols, as_Add=False)
        for term in sympy.Add.make_args(sympy.expand(expression))
    )
    return sorted(((float(c), rest) for c, rest in pairs), key=lambda term: _skeleton(term[1]))


def _skeleton(expression: sympy.Expr) -> str:
    """Write an expression without its fitted numbers."""
    if expression.is_number:
        return "c"
    if expression.is_Pow:
        return f"({_skeleton(expression.base)})^{float(expression.exp):.1f}"
    parts = [_skeleton(arg) for arg in expression.args if not (expression.is_Mul and arg.is_number)]
    if expression.is_Mul and len(parts) == 1:
        return parts[0]
    return f"{expression.func.__name__}({','.join(sorted(parts))})" if parts else str(expression)


def _alike(found: tuple[sympy.Expr, ...], truth: tuple[sympy.Expr, ...], tolerance: float) -> bool:
    for one, other in zip(found, truth, strict=True):
        ours, theirs = _terms(one), _terms(other)
        if [_skeleton(rest) for _, rest in ours] != [_skeleton(rest) for _, rest in theirs]:
            return False
        for (a, a_rest), (b, b_rest) in zip(ours, theirs, strict=True):
            if abs(a / b - 1) > tolerance:
                return False
            factors = (
                sorted(sympy.Mul.make_args(rest), key=_skeleton) for rest in (a_rest, b_rest)
            )
            if not all(
                f == g or _alike(f.args, g.args, TOLERANCE) for f, g in zip(*factors, strict=True)
            ):
                return False
    return True
