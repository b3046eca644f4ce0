"""Regression that generalizes: corrected losses and generalization scores for scikit-learn."""

from . import _migrations  # noqa: F401
from ._neighbors.neighborhoods import Neighborhood, corrected_loss, describe_neighborhood
from ._noise import NOISE_KINDS, corrupt_labels
from ._pipeline import StandardizedPipeline, make_standardized_pipeline
from ._scoring.report import GeneralizationReport, generalization_report
from ._scoring.scorer import GeneralizationScorer
from ._tables.standardizer import Standardizer
from .ensemble import CorrectedEnsembleRegressor, label_report
from .neural import CorrectedMLPRegressor
from .symbolic._export import export_sympy
from .symbolic.formula._regressor import CorrectedFormulaRegressor
from .symbolic.genetic._regressor import CorrectedSymbolicRegressor

__version__ = "0.1.0"

__all__ = [
    "NOISE_KINDS",
    "CorrectedEnsembleRegressor",
    "CorrectedFormulaRegressor",
    "CorrectedMLPRegressor",
    "CorrectedSymbolicRegressor",
    "GeneralizationReport",
    "GeneralizationScorer",
    "Neighborhood",
    "StandardizedPipeline",
    "Standardizer",
    "corrected_loss",
    "corrupt_labels",
    "describe_neighborhood",
    "export_sympy",
    "generalization_report",
    "label_report",
    "make_standardized_pipeline",
]

# Pickles then name only this module, so the private ones are free to move.
for _public in map(globals().get, __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__
