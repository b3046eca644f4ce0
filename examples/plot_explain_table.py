"""
Explain a model by your own columns
===================================

The table has a date, 150 streets, a room type and a rating with gaps. The estimator takes it as it
is, so permutation importance, partial dependence and SHAP all speak of those columns, and not of
the numbers that they are encoded as. SHAP needs ``pip install shap``.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import shap
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.model_selection import train_test_split

from skgen import CorrectedEnsembleRegressor

rng = np.random.default_rng(0)
n = 2500
street = rng.integers(0, 150, n)
stays = pd.DataFrame(
    {
        "night": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 730, n), "D"),
        "street": [f"street {number}" for number in street],
        "room": rng.choice(["single", "double", "suite"], n),
        "area": rng.uniform(12, 60, n),
        "rating": np.where(rng.random(n) < 0.2, np.nan, rng.uniform(3, 5, n)),
    }
)
price = (
    20 * np.log(stays["area"])
    + 25 * stays["night"].dt.day_name().isin(["Friday", "Saturday"])
    + rng.normal(0, 15, 150)[street]
    + stays["room"].map({"single": 0, "double": 10, "suite": 40})
    + 8 * stays["rating"].fillna(2)  # a place without a rating is cheap
    + rng.normal(0, 4, n)
)
X_train, X_test, y_train, y_test = train_test_split(stays, price, random_state=0)
model = CorrectedEnsembleRegressor(random_state=0).fit(X_train, y_train)
print(f"R² on new rows: {model.score(X_test, y_test):.2f}")

# %%
# Permutation importance is the R² that is lost when one column is shuffled.

lost = permutation_importance(model, X_test, y_test, random_state=0).importances_mean
pd.Series(lost, stays.columns).sort_values().plot.barh(xlabel="R² lost")
plt.tight_layout()

# %%
# Partial dependence is the mean prediction when one column is set to each of its values.

display = PartialDependenceDisplay.from_estimator(
    model, X_test, ["area", "room"], categorical_features=["room"], grid_resolution=20
)
display.figure_.tight_layout()

# %%
# SHAP splits one prediction among the columns. It hands the model an array, so the names go back
# on first.


def predict(rows: np.ndarray) -> np.ndarray:
    """Predict rows that have lost their column names."""
    return model.predict(pd.DataFrame(rows, columns=stays.columns))


explainer = shap.KernelExplainer(predict, X_train[:50].to_numpy())
shares = pd.Series(explainer.shap_values(X_test.to_numpy()[0]), stays.columns)
print(X_test.iloc[0])
plt.figure()
shares.plot.barh(xlabel=f"Added to the mean price of {explainer.expected_value:.0f}")
plt.tight_layout()
plt.show()
