"""The Keras network. TensorFlow is imported by the first ``fit``, not by this package."""

from ._mlp import CorrectedMLPRegressor

__all__ = ["CorrectedMLPRegressor"]
