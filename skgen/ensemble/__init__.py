"""The cross-fitted ensemble."""

from ._regressor import CorrectedEnsembleRegressor

__all__ = ["CorrectedEnsembleRegressor"]
