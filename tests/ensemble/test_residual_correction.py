import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skgen._core.loss import BASE_LOSSES
from skgen._core.validation import Rows
from skgen.ensemble._residual_correction import ResidualCorrection

N = 2000
RNG = np.random.default_rng(0)
X = RNG.uniform(-1.7, 1.7, size=(N, 2))
TRUTH, NOISE = X[:, 0], RNG.normal(size=N)


def corrected(y, k=20, loss="absolute_error", predicted=TRUTH):
    correction = ResidualCorrection(Rows(X, y, np.ones(N)), k, loss)
    for _ in range(5):
        correction.update(predicted)
    return correction


@pytest.mark.parametrize("share", [0, 0.1, 0.2])
def test_share_of_misplaced_labels_is_recovered(share):
    y, n_wrong = TRUTH + 0.05 * NOISE, int(share * N)
    y[:n_wrong] = np.roll(y[:n_wrong], 1)
    correction = corrected(y)
    assert correction.wrong_shares.sum() == pytest.approx(share, abs=0.03)
    assert np.all(correction.trust[abs(y - TRUTH) > 0.6] < 0.01)
    assert np.median(correction.trust[n_wrong:]) > 0.95


def test_trust_is_the_posterior_of_the_mixture():
    y = TRUTH + 0.05 * NOISE
    correction, new = corrected(y), np.array([0.0, 0.2, 0.4])
    misplaced, arbitrary = correction.wrong_shares
    right = (1 - misplaced - arbitrary) * stats.t(8, scale=correction._usual_scale).pdf(new)
    near = np.mean(abs(y - new[:, None]) < 0.4, axis=1) / 0.8
    wrong = misplaced * near + arbitrary / (np.ptp(y) + 0.8)
    assert_allclose(correction.trust_of_others(new, np.zeros(3)), right / (right + wrong))


def test_neighbours_protect_a_noisy_region():
    noisy = X[:, 1] > 1.3
    y = TRUTH + np.where(noisy, 0.4, 0.02) * NOISE
    assert corrected(y).trust[noisy].mean() > 0.8
    assert corrected(y, k=0).trust[noisy].mean() < 0.4


def test_perfect_fit_keeps_every_row():
    terms = corrected(TRUTH).row_loss()
    assert np.isfinite(terms).all()
    assert terms.weight.min() > 0.99


def test_pure_noise_keeps_every_row():
    assert corrected(TRUTH, predicted=0.1 * NOISE).row_loss().weight.min() == 1


@pytest.mark.parametrize("loss", BASE_LOSSES)
def test_no_neighbours_give_the_base_loss(loss):
    terms = corrected(TRUTH + NOISE**3, k=0, loss=loss).row_loss()
    assert_array_equal(terms.weight, 1)
    assert_array_equal(terms.knee, BASE_LOSSES[loss].knee)
    assert_array_equal(terms.curvature, BASE_LOSSES[loss].curvature)
