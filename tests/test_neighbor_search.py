import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from skgen._neighbors import search as _neighbor_search
from skgen._neighbors.search import nearest_neighbors

rng = np.random.default_rng(0)
TABLES = {
    "gaussian": rng.normal(size=(6000, 20)),
    "curve": np.sin(rng.normal(size=(6000, 1)) * np.arange(1, 13)),
    "binary": rng.integers(0, 2, size=(6000, 16)).astype(float),
    "wild row": np.r_[np.full((1, 9), 1e6), rng.normal(size=(5999, 9))],
    "copies": np.repeat(rng.normal(size=(60, 3)), 100, axis=0),
}


def found_and_exact_distances(points, k, rows=500):
    neighbors = nearest_neighbors(points, k)
    assert (neighbors != np.arange(len(points))[:, None]).all()
    assert (np.diff(np.sort(neighbors), axis=1) > 0).all()
    distance = cdist(points[:rows], points)
    return np.take_along_axis(distance, neighbors[:rows], axis=1), np.sort(distance)[:, 1 : k + 1]


@pytest.mark.parametrize("name", TABLES)
def test_exact_search(name):
    assert_allclose(*found_and_exact_distances(TABLES[name][:2000], 10), atol=1e-6)


@pytest.mark.parametrize("name", TABLES)
def test_approximate_search_reaches_its_recall(name, monkeypatch):
    monkeypatch.setattr(_neighbor_search, "MAX_EXACT_ROWS", 1000)
    found, exact = found_and_exact_distances(TABLES[name], 20)
    recall = np.mean(found <= exact[:, -1:] + 1e-9)
    assert recall >= 0.9
    assert name != "gaussian" or recall < 1


@pytest.mark.parametrize("max_exact_rows", [1000, 10_000])
def test_threads_do_not_break_ties(max_exact_rows, monkeypatch):
    monkeypatch.setattr(_neighbor_search, "MAX_EXACT_ROWS", max_exact_rows)
    nearest_neighbors(TABLES["binary"][:1100], 2)  # loads the libraries whose threads are set
    results = []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads):
            results.append(nearest_neighbors(TABLES["binary"], 10))
    assert_array_equal(*results)


def test_too_many_pairs_are_refused():
    with pytest.raises(ValueError, match="k_neighbors=900 on 1,000,000 rows"):
        nearest_neighbors(np.zeros((1_000_000, 1)), 900)
