"""A running average of the weights, which cancels the noise of the last steps."""

import numpy as np

from ._records import Weights

RECENCY = 8  # epoch t counts about as t ** (RECENCY - 1), so the last fifth has 5/6 of the weight


class RunningAverage:
    """Polynomial-decay averaging (Shamir and Zhang, 2013), which needs no planned length."""

    def __init__(self) -> None:
        self.weights: Weights = []
        self._n_epochs = 0

    def add(self, epochs: Weights) -> Weights:
        """Take weights with a leading axis of epochs, and return the average after each."""
        averages = [np.array(weight) for weight in epochs]
        for epoch in range(len(epochs[0])):
            for average, before in zip(averages, self.weights, strict=False):  # none at first
                if average.dtype.kind == "f":
                    share = self._n_epochs / (self._n_epochs + RECENCY)
                    average[epoch] += share * (before - average[epoch])
            self.weights = [average[epoch] for average in averages]
            self._n_epochs += 1
        return averages
