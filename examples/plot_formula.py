"""
Find a law in noisy measurements
================================

The range of a projectile is ``speed**2 * sin(2 * angle) / 9.81``. The formula regressor gets 500
measurements with 1% noise. Its front shows that no larger formula does better on held-out rows.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import sympy

from skgen import CorrectedFormulaRegressor, export_sympy
from skgen.plot import FrontDisplay

rng = np.random.default_rng(0)
throws = pd.DataFrame({"speed": rng.uniform(5, 40, 500), "angle": rng.uniform(0.1, 1.4, 500)})
distance = throws["speed"] ** 2 * np.sin(2 * throws["angle"]) / 9.81
distance += 0.01 * distance.std() * rng.normal(size=500)

model = CorrectedFormulaRegressor(random_state=0).fit(throws, distance)
print(model.formula_)
print(sympy.latex(export_sympy(model).evalf(4)))

FrontDisplay.from_estimator(model)
plt.show()
