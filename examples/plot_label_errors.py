"""
Find the wrong labels in a table
================================

One label in ten is replaced by another row's. The ensemble judges each label by a network that
never saw it, lists the suspects, and learns from the rest.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

from skgen import CorrectedEnsembleRegressor

X, true_y = make_friedman1(600, n_features=8, noise=0.3, random_state=0)
planted = np.zeros(len(X), dtype=bool)
planted[np.random.default_rng(0).choice(len(X), 60, replace=False)] = True
y = true_y.copy()
y[planted] = np.roll(y[planted], 1)

model = CorrectedEnsembleRegressor(random_state=0).fit(X, y)

# %%
# The rows to check first have the lowest ``label_quality_``. ``oof_prediction_`` suggests what
# their labels should be.

rows = pd.DataFrame(
    {"label": y, "predicted": model.oof_prediction_, "quality": model.label_quality_}
).assign(planted=planted, true_label=true_y)
print(rows.nsmallest(8, "quality").round(2))
suspect = model.label_quality_ < 0.5
print(f"{suspect.sum()} suspects, of which {planted[suspect].sum()} were planted")
print(f"Estimated share of wrong labels: {model.wrong_label_share_:.0%}")

# %%
# A swapped label that lands near the right one cannot be found, and does little harm.

_, ax = plt.subplots(layout="constrained")
points = np.column_stack([model.oof_prediction_, y])
ax.scatter(*points[~planted].T, s=8, color="0.65", label="right label")
ax.scatter(*points[planted].T, marker="x", color="black", label="planted error")
ax.scatter(*points[suspect].T, s=130, facecolor="none", edgecolor="C3", label="quality below 0.5")
ax.set(xlabel="Out-of-fold prediction", ylabel="Given label")
ax.figure.legend(loc="outside upper center", ncols=3)
plt.show()

# %%
# The correction also gives the better model.

X_test, y_test = make_friedman1(2000, n_features=8, random_state=1)
plain = CorrectedEnsembleRegressor(k_neighbors=0, random_state=0).fit(X, y)
for name, fitted in {"without the correction": plain, "with it": model}.items():
    print(f"Test MAE {name}: {np.mean(abs(fitted.predict(X_test) - y_test)):.2f}")
