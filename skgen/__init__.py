"""Regression that generalizes: corrected losses and generalization scores for scikit-learn."""

from ._neighborhoods import Neighborhood, corrected_loss, describe_neighborhood
from ._noise import NOISE_KINDS, corrupt_labels
from ._pipeline import StandardizedPipeline, make_standardized_pipeline
from ._report import GeneralizationReport, generalization_report
from ._scorer import GeneralizationScorer
from ._standardizer import Standardizer
from .neural import CorrectedEnsembleRegressor, CorrectedMLPRegressor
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
    "make_standardized_pipeline",
]
