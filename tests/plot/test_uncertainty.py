import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor

from skgen import CorrectedEnsembleRegressor, make_standardized_pipeline, plot

from ..estimators import make_table


def test_audit_marks_and_names_the_suspects():
    X, _ = make_table(200)
    y = X[:, 0] + np.random.default_rng(1).normal(0, 0.1, 200)
    table, y[7] = pd.DataFrame(X, [f"${i}^$" for i in range(200)]), 50
    pipeline = make_standardized_pipeline(CorrectedEnsembleRegressor(random_state=0)).fit(table, y)
    display = plot.LabelAuditDisplay.from_estimator(pipeline, table, y)
    assert_allclose(display.suspects_.get_offsets(), [[pipeline[-1].oof_prediction_[7], 50]])
    assert len(display.scatter_.get_offsets()) == 199
    assert [text.get_text() for text in display.ax_.texts] == [r"\$7^\$"]
    display.figure_.canvas.draw()


class KnownIntervals(DummyRegressor):
    def predict(self, X):
        return X[:, 0]

    def predict_interval(self, X, coverage):
        return X + np.array([-coverage, coverage])


def test_coverage_by_level_and_by_prediction():
    X = np.arange(10.0)[:, None]
    y = X[:, 0] + [0, 0, 0, 0, 0, 0.7, 0.7, 0.7, 2, 2]
    display = plot.CoverageDisplay.from_estimator(
        KnownIntervals().fit(X, y), X, y, levels=[0.9, 0.5]
    )
    by_level, by_size = (ax.containers[0].lines[0].get_xydata() for ax in display.axes_)
    assert_allclose(by_level, [[0.5, 0.5], [0.9, 0.8]])
    assert_allclose(by_size[:, 1], [1, 1, 1, 1, 0])
