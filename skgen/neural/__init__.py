"""The network estimators. TensorFlow is imported by the first ``fit``, not by this package."""

from ._ensemble import CorrectedEnsembleRegressor
from ._mlp import CorrectedMLPRegressor

__all__ = ["CorrectedEnsembleRegressor", "CorrectedMLPRegressor"]
