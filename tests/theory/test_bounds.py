import itertools
import math

import numpy as np
import pytest
from scipy.optimize import linprog

from skgen import theory


def test_hoeffding_with_the_union_bound():
    assert theory.hoeffding_bound(0.1, 100) == pytest.approx(2 * math.exp(-2))
    assert theory.hoeffding_bound(0.1, 100, 30) == pytest.approx(60 * math.exp(-2))
    assert theory.hoeffding_bound(5, 100, loss_range=50) == pytest.approx(2 * math.exp(-2))


def test_more_hypotheses_than_a_float_holds():
    assert theory.hoeffding_bound(0.1, 100, 2**5000) == math.inf
    assert theory.hoeffding_sample_size(0.5, 0.5, 2**5000) == math.ceil(2 * 5002 * math.log(2))


@pytest.mark.parametrize(("n_hypotheses", "loss_range"), [(1, 1), (20, 7.5)])
def test_the_inverses_invert_the_bound(n_hypotheses, loss_range):
    options = {"n_hypotheses": n_hypotheses, "loss_range": loss_range}
    n = theory.hoeffding_sample_size(0.1, 0.05, **options)
    assert theory.hoeffding_bound(0.1, n, **options) <= 0.05
    assert theory.hoeffding_bound(0.1, n - 1, **options) > 0.05
    margin = theory.hoeffding_margin(500, 0.05, **options)
    assert theory.hoeffding_bound(margin, 500, **options) == pytest.approx(0.05)


def test_the_lectures_figures():
    assert theory.perceptron_vc_dimension(2) == 3
    vc = theory.network_vc_bound(n_units=7, n_inputs=5)
    assert vc == pytest.approx(84 * (1 + math.log(7)))
    assert theory.pac_sample_size(vc, 0.1, 0.1) == 139_192
    assert theory.pac_sample_size(vc, 0.01, 0.01) == 2_050_868


def every_split_is_separable(points):
    lifted = np.column_stack([points, np.ones(len(points))])
    return all(
        linprog(
            np.zeros(lifted.shape[1]),
            -np.array(signs)[:, None] * lifted,
            -np.ones(len(points)),
            bounds=(None, None),
        ).success
        for signs in itertools.product([-1, 1], repeat=len(points))
    )


def test_shattering_agrees_with_trying_every_split():
    rng = np.random.default_rng(0)
    sets = [rng.integers(3, size=(rng.integers(1, 5), rng.integers(1, 4))) for _ in range(60)]
    expected = [every_split_is_separable(points) for points in sets]
    assert 15 < sum(expected) < 45
    assert [theory.is_shattered(points) for points in sets] == expected


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), ([1e-12, 1e12], 0), (0.1, 1e9)])
def test_shattering_in_a_plane_in_any_units(scale, shift):
    assert theory.is_shattered(np.array([[0, 0], [1, 0], [0, 1]]) * scale + shift)
    assert not theory.is_shattered(np.array([[0, 0], [1, 3], [3, 9]]) * scale + shift)
    assert not theory.is_shattered(np.array([[0, 0], [1, 0], [0, 1], [2, 3]]) * scale + shift)


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (theory.hoeffding_bound, (0, 10), "epsilon"),
        (theory.hoeffding_bound, (np.nan, 10), "epsilon"),
        (theory.hoeffding_bound, (0.1, 2.5), "n_samples"),
        (theory.hoeffding_bound, (0.1, 10, 0), "n_hypotheses"),
        (theory.hoeffding_sample_size, (0.1, 1), "delta"),
        (theory.hoeffding_margin, (0, 0.1), "n_samples"),
        (theory.perceptron_vc_dimension, (0,), "n_inputs"),
        (theory.network_vc_bound, (0, 2), "n_units"),
        (theory.pac_sample_size, (-1, 0.1, 0.1), "vc_dimension"),
        (theory.pac_sample_size, (3, 1.5, 0.1), "epsilon"),
        (theory.is_shattered, ([1, 2],), "points"),
        (theory.is_shattered, ([[1, np.nan]],), "points"),
    ],
)
def test_an_argument_out_of_range_is_named(function, arguments, name):
    with pytest.raises(ValueError, match=name):
        function(*arguments)
