"""Displays in scikit-learn's manner: a ``from_...`` method computes and draws, ``plot`` redraws."""

from ._bias_variance import BiasVarianceDisplay
from ._coverage import CoverageDisplay
from ._front import FrontDisplay
from ._label_audit import LabelAuditDisplay
from ._neighborhood import NeighborhoodDisplay
from ._probability import ProbabilityDisplay
from ._sample_size import SampleSizeDisplay
from ._training_curve import TrainingCurveDisplay

__all__ = [
    "BiasVarianceDisplay",
    "CoverageDisplay",
    "FrontDisplay",
    "LabelAuditDisplay",
    "NeighborhoodDisplay",
    "ProbabilityDisplay",
    "SampleSizeDisplay",
    "TrainingCurveDisplay",
]
