"""
The corrected loss on a noisy sine
==================================

The example from section 5.5 of N. Alpalhão's thesis, *A Study of Generalization in Regression*
(2021): 100 points of a sine, with Gaussian noise of standard deviation 0.1.
"""

import matplotlib.pyplot as plt
import numpy as np

from skgen.plot import NeighborhoodDisplay

x = np.linspace(0, 2 * np.pi, 100)
y = np.sin(x) + np.random.default_rng(0).normal(scale=0.1, size=100)
row = int(np.argmax(abs(y - np.sin(x))))

_, ax = plt.subplots(layout="constrained")
ax.plot(x, np.sin(x), color="black", label="True function")
ax.scatter(x, y, s=18, label="Training rows")
ax.scatter(x[row], y[row], s=190, marker="*", color="orange", ec="black", label="Noisiest row")
ax.set(xlabel="x", ylabel="y")
ax.legend()

# %%
# The row's neighbours give a centroid, and the ball around the centroid passes through the row. A
# prediction inside the ball costs less than its absolute error, and one outside costs more. The
# loss is still lowest at the row's own label, so the correction weakens the pull of a noisy label
# but does not remove it.

NeighborhoodDisplay.from_data(x[:, None], y, row, k_neighbors=10)
plt.show()
