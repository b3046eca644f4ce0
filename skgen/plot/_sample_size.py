"""The PAC sample size against a network's inputs and units."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ..theory import network_vc_bound, pac_sample_size, perceptron_vc_dimension
from ._axes import Axes, axes_or_new, count_on_x, series_style


class SampleSizeDisplay:
    """Show how many rows suffice to train a classifier of threshold units.

    Parameters
    ----------
    n_inputs, n_units : sequence of int
        Inputs of each unit, along the axis; and units in the network, one line for each.
    sample_sizes : ndarray of shape (len(n_units), len(n_inputs))
        The rows that suffice.
    epsilon, delta : float
        As in :func:`skgen.theory.pac_sample_size`.

    Attributes
    ----------
    ax_ : Axes
        The axes.
    figure_ : Figure
        Their figure.
    lines_ : list of Line2D
        One for each entry of `n_units`.
    """

    def __init__(
        self,
        n_inputs: Sequence[int],
        n_units: Sequence[int],
        sample_sizes: np.ndarray,
        *,
        epsilon: float,
        delta: float,
    ) -> None:
        self.n_inputs = n_inputs
        self.n_units = n_units
        self.sample_sizes = sample_sizes
        self.epsilon = epsilon
        self.delta = delta

    @classmethod
    def from_bounds(
        cls,
        n_inputs: Sequence[int] = range(2, 11),
        n_units: Sequence[int] = (1, 2, 4, 7, 10),
        *,
        epsilon: float = 0.1,
        delta: float = 0.1,
        ax: Axes | None = None,
    ) -> Self:
        """Compute the sample sizes, and draw them. One unit gets its exact VC dimension."""
        for name, values in {"n_inputs": n_inputs, "n_units": n_units}.items():
            if np.ndim(values) != 1 or len(values) == 0:
                raise ValueError(f"{name} must be a sequence of one or more counts.")
        sizes = [
            [pac_sample_size(_vc_dimension(s, d), epsilon, delta) for d in n_inputs]
            for s in n_units
        ]
        return cls(n_inputs, n_units, np.array(sizes), epsilon=epsilon, delta=delta).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax = axes_or_new(ax)
        self.lines_ = []
        for number, (units, sizes) in enumerate(zip(self.n_units, self.sample_sizes, strict=True)):
            label = "1 unit (perceptron)" if units == 1 else f"{units} units"
            self.lines_ += ax.plot(self.n_inputs, sizes, label=label, **series_style(number))
        ax.set(xlabel="Inputs of each unit", ylabel="Training rows that suffice")
        ax.yaxis.set_major_formatter("{x:,.0f}")
        count_on_x(ax)
        ax.legend(title=f"ε = {self.epsilon:g}, δ = {self.delta:g}", reverse=True)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _vc_dimension(n_units: int, n_inputs: int) -> float:
    if n_units == 1:
        return perceptron_vc_dimension(n_inputs)
    return network_vc_bound(n_units, n_inputs)
