"""
From a messy table to suspects and intervals
============================================

A table of rents has text, dates, gaps and a few mistyped labels. The ensemble takes it as it is,
lists the labels to check, and gives each new flat a range.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from skgen import CorrectedEnsembleRegressor, label_report
from skgen.plot import CoverageDisplay, LabelAuditDisplay

rng, n = np.random.default_rng(0), 2400
district, area = rng.integers(30, size=n), rng.lognormal(4.1, 0.4, n).round()
days = rng.integers(900, size=n)
flats = pd.DataFrame(
    {
        "district": [f"D{number:02}" for number in district],
        "area": np.where(rng.random(n) < 0.05, np.nan, area),
        "listed": (pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d"),
        "lift": rng.choice(["yes", "no", None], n),
    },
    index=[f"flat {number}" for number in range(n)],
)
level = rng.normal(0, 0.25, 30)[district] + 0.1 * (flats["lift"] == "yes") + days / 5000
rent = (25 * area**0.85 * np.exp(level + rng.normal(0, 0.08, n))).round()
X, X_new, y, y_new = train_test_split(flats, rent, random_state=0)
mistyped = y.index[:8]
y[mistyped] *= [10, 10, 10, 10, 0.1, 0.1, 0.1, 0.1]

model = CorrectedEnsembleRegressor(random_state=0).fit(X, y)

# %%
# The report lists the training rows, worst first. ``quality`` is the probability that the label
# is right.

report = label_report(model, X, y)
print(report.head(10).assign(mistyped=lambda rows: rows.index.isin(mistyped)).round(2))
LabelAuditDisplay(report).plot().ax_.set(xscale="log", yscale="log")
plt.show()

# %%
# A new flat's range is wider for a higher rent, and where its area is unknown.

shown = pd.concat([X_new.head(3), X_new[X_new["area"].isna()].head(2)])
print(shown.join(pd.DataFrame(model.predict_interval(shown), shown.index, ["low", "high"]).round()))

# %%
# On the new rows, the ranges hold about as many rents as they promise.

CoverageDisplay.from_estimator(model, X_new, y_new)
plt.show()
