import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skgen._neighbors import exact, search
from skgen._neighbors.search import nearest_neighbors

rng = np.random.default_rng(0)
TABLES = {
    "gaussian": rng.normal(size=(6000, 20)),
    "curve": np.sin(rng.normal(size=(6000, 1)) * np.arange(1, 13)),
    "binary": rng.integers(0, 2, size=(6000, 16)).astype(float),
    "wild row": np.r_[np.full((1, 9), 1e6), rng.normal(size=(5999, 9))],
    "copies": np.repeat(rng.normal(size=(60, 8)), 100, axis=0),
    "few columns": rng.normal(size=(6000, 3)),
    # float32 products cannot tell these rows apart.
    "tight clusters": np.tile(30 * rng.normal(size=(3, 8)), (2000, 1))
    + rng.normal(0, 0.01, (6000, 8)),
    "wide": rng.normal(size=(6000, 130)),
    "wide of low rank": rng.normal(size=(6000, 3)) @ rng.normal(size=(3, 130)),
}


def found_and_exact_distances(points, k, n_checked=300):
    neighbors = nearest_neighbors(points, k)
    assert (neighbors != np.arange(len(points))[:, None]).all()
    assert (np.diff(np.sort(neighbors), axis=1) > 0).all()
    rows = slice(None, None, -(-len(points) // n_checked))
    distance = cdist(points[rows], points)
    return np.take_along_axis(distance, neighbors[rows], axis=1), np.sort(distance)[:, 1 : k + 1]


@pytest.mark.parametrize("name", TABLES)
def test_exact_search(name, monkeypatch):
    monkeypatch.setattr(exact, "BLOCK_ROWS", 665)  # the last block has fewer than k rows
    found, expected = found_and_exact_distances(TABLES[name][:2000], 10)
    assert_allclose(np.sort(found), expected, rtol=1e-7, atol=1e-8)
    assert_allclose(found, expected, rtol=1e-5, atol=1e-2 * expected.mean())  # nearest first


@given(st.integers(2, 150), st.sampled_from([1, 6, 130]), st.floats(0, 1), st.integers(2, 50))
def test_any_size_and_any_k(n, d, share, n_values):
    points = np.random.default_rng(n).integers(n_values, size=(n, d)).astype(float)
    assert_allclose(*found_and_exact_distances(points, max(1, int(share * (n - 1)))))


@pytest.mark.filterwarnings("error")
def test_huge_value_spoils_no_other_row():
    points = TABLES["gaussian"][:300].copy()
    expected = nearest_neighbors(points[:-1], 5)
    points[-1, -1] = 1e200
    assert_array_equal(nearest_neighbors(points, 5)[:-1], expected)


@pytest.mark.parametrize("name", TABLES)
def test_approximate_search_reaches_its_recall(name, monkeypatch):
    monkeypatch.setattr(search, "MAX_EXACT_ROWS", 1000)
    found, expected = found_and_exact_distances(TABLES[name], 20)
    recall = np.mean(found <= expected[:, -1:] + 1e-8)
    assert recall >= 0.9
    assert name != "gaussian" or recall < 1


def test_more_neighbours_than_the_visited_cells_hold(monkeypatch):
    monkeypatch.setattr(search, "MAX_EXACT_ROWS", 1000)
    found, expected = found_and_exact_distances(TABLES["curve"][:3000], 2000)
    assert np.mean(found <= expected[:, -1:] + 1e-8) >= 0.9


@pytest.mark.parametrize(("max_exact_rows", "copies"), [(1000, 1), (10_000, 1), (10_000, 8)])
def test_threads_do_not_break_ties(max_exact_rows, copies, monkeypatch):
    monkeypatch.setattr(search, "MAX_EXACT_ROWS", max_exact_rows)
    results = []
    for n_threads in 1, 3:
        monkeypatch.setattr(search, "allowed_threads", lambda n=n_threads: n)
        results.append(nearest_neighbors(np.tile(TABLES["binary"], copies), 10))
    assert_array_equal(*results)


def test_too_many_pairs_are_refused():
    with pytest.raises(ValueError, match="k_neighbors=900 on 1,000,000 rows"):
        nearest_neighbors(np.zeros((1_000_000, 1)), 900)
