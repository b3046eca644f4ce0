"""
Bias and variance of ridge regression
=====================================

The example from A. Wichert's lecture *Learning theory, Bias-Variance*: 100 samples of 25 points
from a noisy sine, each fitted with 24 Gaussian basis functions and a ridge penalty.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skgen.plot import BiasVarianceDisplay, SampleSizeDisplay
from skgen.theory import BiasVarianceCurve, bias_variance_simulation


def sine(X: np.ndarray) -> np.ndarray:
    """Give the true value of each row."""
    return np.sin(2 * np.pi * X[:, 0])


def gaussian_basis(X: np.ndarray) -> np.ndarray:
    """Expand one column into 24 bumps of width 0.1."""
    return np.exp(-0.5 * ((X - np.linspace(0, 1, 24)) / 0.1) ** 2)


grid = np.linspace(0, 1, 200)[:, None]
penalties = np.geomspace(0.003, 30, 9)
results = [
    bias_variance_simulation(
        make_pipeline(FunctionTransformer(gaussian_basis), Ridge(alpha=penalty)),
        sine,
        lambda rng, n: rng.uniform(size=(n, 1)),
        n_samples=25,
        noise=0.3**2,
        X_test=grid,
        n_rounds=100,
        random_state=0,
    )
    for penalty in penalties
]

# %%
# Under a large penalty the fits agree with each other, but their mean misses the sine: that is
# bias. Under a small one their mean is right, but each fit follows its own sample: that is
# variance.

figure, axes = plt.subplots(1, 3, figsize=(10, 3.8), sharey=True, layout="constrained")
for ax, i in zip(axes, (8, 4, 0), strict=True):
    fits = ax.plot(grid, results[i].predictions[:20].T, color="0.7", linewidth=0.6)
    mean = ax.plot(grid, results[i].predictions.mean(axis=0), linewidth=3)
    truth = ax.plot(grid, sine(grid), color="black", linestyle="--")
    ax.set(title=f"Penalty {penalties[i]:.3g}", xlabel="x", ylim=(-1.8, 1.8))
axes[0].set_ylabel("y")
labels = ["20 of the fits", "Mean of 100 fits", "True function"]
figure.legend([fits[0], *mean, *truth], labels, loc="outside lower center", ncols=3)

# %%
# The error is lowest between the two.

BiasVarianceDisplay(BiasVarianceCurve("Ridge penalty", list(penalties), results)).plot()

# %%
# The lecture ends with a guarantee that holds for any distribution, for classifiers made of
# threshold units. It asks for far more rows than practice needs.

SampleSizeDisplay.from_bounds(epsilon=0.1, delta=0.1)
plt.show()
