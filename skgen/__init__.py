"""Regression that generalizes: corrected losses and generalization scores for scikit-learn."""

from ._neighborhoods import Neighborhood, corrected_loss, describe_neighborhood
from ._noise import NOISE_KINDS, corrupt_labels

__version__ = "0.1.0"

__all__ = [
    "NOISE_KINDS",
    "Neighborhood",
    "corrected_loss",
    "corrupt_labels",
    "describe_neighborhood",
]
