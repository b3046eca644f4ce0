"""
From "my model overfits" to a fix
=================================

A gap between the training and the test error does not say what to change. Splitting the error into
bias, variance and noise does.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_friedman1
from sklearn.ensemble import BaggingRegressor
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeRegressor

from skgen import generalization_report
from skgen.plot import BiasVarianceDisplay, ProbabilityDisplay
from skgen.theory import bias_variance_decomposition

X, y = make_friedman1(3000, n_features=5, noise=3.0, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=1500, random_state=0)

# %%
# See the gap
# -----------
# A full-grown tree has no training error, and a large test error.

tree = DecisionTreeRegressor(random_state=0).fit(X_train, y_train)
ProbabilityDisplay.from_estimator(tree, X_train, y_train, X_test, y_test)

# %%
# Find its cause
# --------------
# Most of the error is variance. The noise, whose true variance is 9 here, is the floor for any
# model. This step and the next use only the training rows, so the test rows stay a fair judge.

parts = bias_variance_decomposition(tree, X_train, y_train, random_state=0)
print(parts.to_frame().round(1))

# %%
# Lower the variance
# ------------------
# Larger leaves average more labels. That lowers the variance, and in time raises the bias.

display = BiasVarianceDisplay.from_estimator(
    tree,
    X_train,
    y_train,
    param_name="min_samples_leaf",
    param_range=[1, 2, 4, 8, 16, 32, 64, 128],
    n_rounds=40,
    random_state=0,
)
leaf = display.curve.best_value

# %%
# Check the fix
# -------------
# Even at the best leaf size much variance remains, and averaging many trees removes most of that.

pruned = DecisionTreeRegressor(min_samples_leaf=leaf, random_state=0)
models = {
    "Full-grown tree": tree,
    f"Leaves of {leaf} rows": pruned,
    "50 such trees, averaged": BaggingRegressor(pruned, n_estimators=50, random_state=0),
}
for name, model in models.items():
    model.fit(X_train, y_train)
    report = generalization_report(model, X_train, y_train, X_test, y_test, loss="squared_error")
    print(f"{name:24} training error {report.train_error:4.1f}, test error {report.test_error:.1f}")
plt.show()
