"""
Quickstart
==========

All four estimators on scikit-learn's diabetes data: the ensemble with its intervals, a formula,
and a search over the number of neighbours ``k`` for the network and for genetic programming.
"""

import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, train_test_split

from skgen import (
    CorrectedEnsembleRegressor,
    CorrectedFormulaRegressor,
    CorrectedMLPRegressor,
    CorrectedSymbolicRegressor,
    GeneralizationScorer,
    make_standardized_pipeline,
)

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, X_test, y, y_test = train_test_split(X, y, random_state=0)

models = {"ensemble": CorrectedEnsembleRegressor(random_state=0).fit(X, y)}
print("Three new patients, with 90% intervals")
ends = pd.DataFrame(models["ensemble"].predict_interval(X_test), X_test.index, ["low", "high"])
print(ends.assign(label=y_test).head(3).round())

models["formula"] = CorrectedFormulaRegressor(random_state=0).fit(X, y)
print(f"\nA formula: y = {models['formula'].formula_}")

# %%
# ``k = 0`` is the same model without the correction.

K, errors = [0, 10, 20, 40], {}
regressors = {
    "network": CorrectedMLPRegressor(random_state=0),
    "symbolic": CorrectedSymbolicRegressor(random_state=0),
}
for name, regressor in regressors.items():
    pipeline = make_standardized_pipeline(regressor)
    search = GridSearchCV(pipeline, {"regressor__k_neighbors": K}, scoring=GeneralizationScorer())
    models[name], errors[name] = search.fit(X, y), -search.cv_results_["mean_test_score"]

print("\nWeighted error over 5 folds (lower is better)")
print(pd.DataFrame(errors, index=[f"k = {k}" for k in K]).round(1))
print("\nMean absolute error on the new patients")
for name, model in models.items():
    print(f"{name:9} {mean_absolute_error(y_test, model.predict(X_test)):.1f}")
