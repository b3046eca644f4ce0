import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skgen import corrected_loss, describe_neighborhood

from . import literal
from .estimators import make_table

LOSSES = list(literal.POWER)
seeds = st.integers(0, 2**16)


def noisy_predictions(y, seed=1):
    return y + np.random.default_rng(seed).normal(size=len(y))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("k", "max_ratio"), [(0, 4.0), (1, 4.0), (7, 1.5), (20, np.inf)])
@pytest.mark.parametrize("d", [2, 12])
@pytest.mark.parametrize("weighted", [False, True])
def test_equals_the_literal_formula(loss, k, max_ratio, d, weighted):
    X, y = make_table(60, d)
    X, y = 50 + 7 * X, 3 * y - 8
    y_pred = noisy_predictions(y)
    weight = np.random.default_rng(2).integers(0, 4, len(y)) if weighted else None
    arguments = X, y, y_pred, k, max_ratio, loss, weight
    assert corrected_loss(*arguments) == pytest.approx(literal.corrected_loss(*arguments), rel=1e-9)


def test_hand_computed_value():
    # Both columns have the same scale. Row 0's centroid is (1.5, 1.5), so its ratio for a
    # prediction of 1.5 is 1.5 / sqrt(4.5), and the other rows have no error.
    value = corrected_loss([[0], [1], [2]], [0, 1, 2], [1.5, 1, 2], k_neighbors=2)
    assert value == pytest.approx(1.5 * 1.5 / np.sqrt(4.5) / 3)


def test_duplicates_have_a_ratio_of_one():
    X, y = (np.repeat(values, 30, axis=0) for values in make_table(5))
    assert corrected_loss(X, y, y + 0.25) == pytest.approx(0.25)


def test_cap_holds_for_a_runaway_prediction():
    X, y = make_table()
    assert corrected_loss(X, y, np.full(len(y), 1e30)) == pytest.approx(4e30)


def test_constant_column_adds_nothing():
    X, y = make_table()
    flat = 1e6 + 1e-8 * np.random.default_rng(0).normal(size=len(y))
    y_pred = noisy_predictions(y)
    assert corrected_loss(np.c_[X, flat], y, y_pred) == pytest.approx(corrected_loss(X, y, y_pred))


def test_wild_label_does_not_set_the_scale():
    X, y = make_table()
    wild = np.r_[1e6, y[1:]]
    # Huber's knee is one standard deviation, so a residual of 10 is past it only at a sane scale.
    value = corrected_loss(X, wild, wild + 10, k_neighbors=0, loss="huber")
    scale = np.clip(wild, *np.sort(wild)[[1, -2]]).std()
    assert value == pytest.approx((10 / scale - 0.5) * scale**2)


@given(seeds, st.sampled_from(LOSSES), st.sampled_from([2, 10]), st.floats(-8, 8), st.booleans())
def test_units_do_not_matter(seed, loss, d, exponent, tied):
    X, y = make_table(80, d, seed=seed)
    if tied:
        X, y = np.rint(X), np.rint(y)
    y_pred, unit = noisy_predictions(y, seed), 10**exponent
    units = unit ** np.linspace(-1, 1, d)
    converted = corrected_loss((X + 3) * units, unit * (y - 5), unit * (y_pred - 5), 5, loss=loss)
    expected = corrected_loss(X, y, y_pred, 5, loss=loss) * unit ** literal.POWER[loss]
    assert converted == pytest.approx(expected, rel=1e-9, abs=0)


@given(seeds, st.sampled_from(LOSSES), st.integers(0, 30))
def test_row_order_does_not_matter(seed, loss, k):
    X, y = make_table(50, seed=seed)
    y_pred, order = noisy_predictions(y, seed), np.random.default_rng(seed).permutation(len(y))
    shuffled = corrected_loss(X[order], y[order], y_pred[order], k, loss=loss)
    assert shuffled == pytest.approx(corrected_loss(X, y, y_pred, k, loss=loss), rel=1e-9)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"k_neighbors": -1}, "k_neighbors"),
        ({"max_ratio": 0.5}, "max_ratio"),
        ({"loss": "l1"}, "loss"),
        ({"y_pred": [0, np.nan, 1]}, "y_pred contains NaN"),
        ({"y_pred": [0, 1]}, "inconsistent"),
        ({"sample_weight": [0, 0, 0]}, "zero"),
    ],
)
def test_bad_input_is_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        corrected_loss(**{"X": [[0], [1], [2]], "y": [0, 1, 2], "y_pred": [0, 1, 2], **change})


def test_described_neighbourhood_is_the_one_in_the_loss():
    X, y = make_table()
    view = describe_neighborhood(X, y, row=3, k_neighbors=6)
    distance = np.linalg.norm(view.points - view.points[3], axis=1)
    assert list(view.neighbors) == list(np.argsort(distance)[1:7])
    moved = y.copy()
    moved[3] = view.y_pred[50] * y.std() + y.mean()
    assert_allclose(view.corrected[50] * y.std() / len(y), literal.corrected_loss(X, y, moved, 6))
