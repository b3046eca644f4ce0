"""
Quickstart
==========

Search the number of neighbours for both of the thesis' estimators on scikit-learn's diabetes
data, and score the best of each. ``k = 0`` is the same model without the correction.
"""

import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, cross_validate

from skgen import (
    CorrectedMLPRegressor,
    CorrectedSymbolicRegressor,
    GeneralizationScorer,
    make_standardized_pipeline,
)

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
K = [0, 10, 20, 40]
regressors = {
    "network": CorrectedMLPRegressor(random_state=0),
    "symbolic": CorrectedSymbolicRegressor(random_state=0),
}

errors, scores = {}, {}
for name, regressor in regressors.items():
    pipeline = make_standardized_pipeline(regressor)
    search = GridSearchCV(pipeline, {"regressor__k_neighbors": K}, scoring=GeneralizationScorer())
    errors[name] = -search.fit(X, y).cv_results_["mean_test_score"]
    folds = cross_validate(search.best_estimator_, X, y, scoring=GeneralizationScorer("all"))
    scores[name] = pd.DataFrame(folds).filter(like="test_").mean()

print("Weighted test error over 5 folds (lower is better)")
print(pd.DataFrame(errors, index=[f"k = {k}" for k in K]).round(2))
print("\nAll scores at the best k (higher is better)")
print(pd.DataFrame(scores).rename(lambda name: name.removeprefix("test_")).round(2))
