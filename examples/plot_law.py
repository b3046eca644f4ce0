"""
Fit a known law, with error bars
================================

A damped oscillation is fitted to 40 noisy measurements, from its template alone: there are no
starting values. The band holds a new measurement with a probability of 90%.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skgen import CorrectedFormulaRegressor

rng = np.random.default_rng(0)
table = pd.DataFrame({"t": np.linspace(0, 4, 40)})
voltage = 5 * np.exp(-table["t"] / 2) * np.cos(9 * table["t"] - 0.7) + rng.normal(0, 0.3, 40)

model = CorrectedFormulaRegressor(
    template="a*exp(-t/tau)*cos(omega*t + phi)", X_units=["ms"], y_units="V", random_state=0
).fit(table, voltage)
print(model.summary())

grid = pd.DataFrame({"t": np.linspace(0, 5, 400)})
plt.fill_between(grid["t"], *model.predict_interval(grid).T, alpha=0.3, label="90% interval")
plt.plot(grid["t"], model.predict(grid), label="Fitted law")
plt.plot(table["t"], voltage, "k.", label="Measurements")
plt.xlabel("t (ms)")
plt.ylabel("Voltage (V)")
plt.legend()
plt.show()
