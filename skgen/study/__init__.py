"""Which model, and which of its settings, does best on a table: paired tests over many splits."""

from ._curves import plot_curves
from ._designs import baseline_models, default_models, thesis_models, with_rate_control
from ._ranking_figure import plot_ranking
from ._reading import read_table
from ._report import write_report
from ._results import Study
from ._study import load_study, run_study
from ._verdict import verdict

__all__ = [
    "Study",
    "baseline_models",
    "default_models",
    "load_study",
    "plot_curves",
    "plot_ranking",
    "read_table",
    "run_study",
    "thesis_models",
    "verdict",
    "with_rate_control",
    "write_report",
]
