import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor

from skgen import (
    CorrectedFormulaRegressor,
    CorrectedSymbolicRegressor,
    generalization_report,
    make_standardized_pipeline,
    plot,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 3))
Y = X[:, 0] * X[:, 1] + 0.1 * RNG.normal(size=80)


def quick_model(**params):
    return CorrectedSymbolicRegressor(
        population_size=20, generations=3, k_neighbors=7, engine="gplearn", random_state=0, **params
    )


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def points(ax, label):
    return next(c for c in ax.collections if c.get_label() == label).get_offsets()


@pytest.mark.parametrize("n_features", [1, 3])
def test_the_drawn_ball_gives_the_drawn_loss(n_features):
    display = plot.NeighborhoodDisplay.from_data(X[:, :n_features], Y, 4, k_neighbors=10)
    left, right = display.ax_
    (ball,) = left.patches
    (row,) = points(left, "Row 4")
    assert np.mean(points(left, "10 neighbours"), axis=0).tolist() == pytest.approx(ball.center)
    assert np.hypot(*(row - ball.center)) == pytest.approx(ball.radius)
    loss, prediction = right.lines[1].get_data()
    ratio = np.hypot(row[0] - ball.center[0], prediction - ball.center[1]) / ball.radius
    assert loss == pytest.approx(abs(prediction - row[1]) * ratio)
    assert left.get_ylim() == right.get_ylim()


@pytest.mark.filterwarnings("error")
def test_a_row_among_its_duplicates():
    display = plot.NeighborhoodDisplay.from_data(np.repeat(X[:3], 30, 0), np.repeat(Y[:3], 30), 0)
    assert display.ax_[0].patches[0].radius == pytest.approx(0)


def test_a_neighborhood_takes_the_settings_and_the_columns_of_a_pipeline():
    table = pd.DataFrame({"x": X[:, 0], "city": ["a", "b"] * 40})
    pipeline = make_standardized_pipeline(quick_model()).fit(table, Y)
    _, axes = plt.subplots(1, 2, figsize=(9, 7), layout="constrained")
    display = plot.NeighborhoodDisplay.from_estimator(pipeline, table, Y, 0, ax=axes)
    assert display.ax_ == tuple(axes)
    assert "7 neighbours" in labels(axes[0])
    assert display.neighborhood.points.shape == (80, 4)
    assert np.ptp(display.neighborhood.points[:, 1]) == 2  # genetic programming scales 0/1 too
    with pytest.raises(ValueError, match="pair of axes"):
        display.plot(axes[0])


def test_training_curves_of_two_fits_share_axes():
    plain = quick_model().fit(X, Y, X_val=X[:9], y_val=Y[:9])
    squared = quick_model(loss="squared_error").fit(X, Y)
    first = plot.TrainingCurveDisplay.from_estimator(plain, name="a")
    second = plot.TrainingCurveDisplay.from_estimator(squared, name="b", ax=first.ax_)
    assert labels(first.ax_) == [
        "Training loss, a",
        "Validation MAE, a",
        "Root of the training loss, b",
    ]
    assert first.lines_[1].get_ydata() == pytest.approx(plain.history_["val_mae"])
    assert second.lines_[0].get_ydata() ** 2 == pytest.approx(squared.history_["loss"])
    assert first.lines_[0].get_marker() != second.lines_[0].get_marker()


def test_the_regressor_is_found_inside_wrappers():
    pipeline = make_standardized_pipeline(quick_model())
    search = GridSearchCV(pipeline, {"regressor__k_neighbors": [3]}, cv=2).fit(X, Y)
    display = plot.TrainingCurveDisplay.from_estimator(FrozenEstimator(search))
    assert display.history is search.best_estimator_[-1].history_


def test_an_unsuitable_estimator_is_named():
    with pytest.raises(NotFittedError):
        plot.TrainingCurveDisplay.from_estimator(quick_model())
    with pytest.raises(TypeError, match="front_, which Ridge does not have"):
        plot.FrontDisplay.from_estimator(Ridge().fit(X, Y))


@pytest.mark.parametrize(
    ("model", "name", "values", "scale", "x"),
    [
        (Ridge(), "alpha", [100, 0.1, 1], "log", [0.1, 1, 100]),
        (Ridge(), "alpha", [0, 0.1, 100], "symlog", [0, 0.1, 100]),
        (DecisionTreeRegressor(), "max_depth", [1, 2, 4], "linear", [1, 2, 4]),
        (DecisionTreeRegressor(), "max_depth", [1, 4, None], "linear", [0, 1, 2]),
    ],
)
def test_the_bias_variance_curve(model, name, values, scale, x):
    display = plot.BiasVarianceDisplay.from_estimator(
        model, X, Y, param_name=name, param_range=values, n_rounds=4, random_state=0
    )
    assert (display.ax_.get_xscale(), display.ax_.get_xlabel()) == (scale, name)
    order = [values.index(value) for value in x] if None not in values else x
    for part, line in display.lines_.items():
        assert line.get_xdata().tolist() == x
        assert line.get_ydata() == pytest.approx(getattr(display.curve, part)[order])
    assert len({line.get_linestyle() for line in display.lines_.values()}) == 4
    assert "Noise (upper bound)" in labels(display.ax_)


def test_each_test_rows_error_against_its_probability():
    model, split = Ridge().fit(X[:50], Y[:50]), (X[:50], Y[:50], X[50:], Y[50:])
    display = plot.ProbabilityDisplay.from_estimator(model, *split, loss="squared_error")
    p_star, error = np.array(display.scatter_.get_offsets()).T
    assert error == pytest.approx((model.predict(X[50:]) - Y[50:]) ** 2)
    report = generalization_report(model, *split, loss="squared_error")
    assert p_star == pytest.approx(report.row_probabilities)
    assert display.ax_.get_ylabel().startswith("Squared")


@pytest.mark.parametrize(("val_mae", "n_lines"), [(0.5, 2), (np.nan, 1)])
def test_a_front_whose_formula_is_not_read_as_mathematics(val_mae, n_lines):
    front = [
        {"size": size, "formula": r"$\a_ + $b", "loss": 1 / size, "val_mae": val_mae}
        for size in (1, 3, 8)
    ]
    display = plot.FrontDisplay(front, 1).plot()
    assert len(display.lines_) == n_lines
    assert display.lines_[0].get_xydata().tolist() == [[1, 1], [3, 1 / 3], [8, 1 / 8]]
    assert list(display.ax_.lines[-1].get_xdata()) == [3, 3]


def test_the_front_of_a_fitted_pipeline():
    model = CorrectedFormulaRegressor(generations=2, max_size=9, random_state=0)
    display = plot.FrontDisplay.from_estimator(make_standardized_pipeline(model).fit(X, Y))
    assert len(model.front_) > 1
    assert display.lines_[0].get_xydata().tolist() == [[f["size"], f["loss"]] for f in model.front_]
    assert display.ax_.lines[-1].get_xdata()[0] == model.size_


def test_sample_sizes():
    display = plot.SampleSizeDisplay.from_bounds([2, 5], [1, 7])
    assert display.lines_[0].get_ydata()[0] == 1859  # 10 (4 log2(20) + 24 log2(130))
    assert display.lines_[1].get_ydata()[1] == 139_192
    for n_units in ([], [0], 3):
        with pytest.raises(ValueError, match="n_units"):
            plot.SampleSizeDisplay.from_bounds(n_units=n_units)


def test_only_the_plots_need_matplotlib():
    script = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "import skgen.theory; print('imported'); import skgen.plot"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "imported\n"
    assert "extra 'study'" in run.stderr
