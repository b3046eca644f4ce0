"""The cross-fitted ensemble."""

from ._label_report import label_report
from ._regressor import CorrectedEnsembleRegressor

__all__ = ["CorrectedEnsembleRegressor", "label_report"]
