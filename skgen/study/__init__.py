"""Paired comparisons of losses, or of any other settings, over tables, models and seeds."""

from ._curves import plot_curves
from ._designs import default_models, thesis_models, with_rate_control
from ._reading import read_table
from ._report import write_report
from ._results import Study
from ._study import load_study, run_study
from ._verdict import verdict

__all__ = [
    "Study",
    "default_models",
    "load_study",
    "plot_curves",
    "read_table",
    "run_study",
    "thesis_models",
    "verdict",
    "with_rate_control",
    "write_report",
]
