"""The training labels, and how much each of them counts as the fit goes on."""

import numpy as np

from ._loss import Link, Loss, Targets
from ._screening import Screening
from ._settings import Settings
from ._trust import MIN_SCALE, Judge

NO_KNEE = np.inf


class Labels:
    """Labels in their standard deviations, but not centred.

    Without `neighbors` there is no correction: they are judged, but keep their given weights.

    Attributes
    ----------
    weight : ndarray
        Each row's weight as it is now.
    """

    def __init__(
        self,
        y: np.ndarray,
        weight: np.ndarray,
        neighbors: np.ndarray | None,
        screening: Screening,
        loss: Loss,
        settings: Settings,
    ) -> None:
        self.y, self.given_weight, self.weight, self.loss = y, weight, weight, loss
        self.judge = Judge(y, weight, neighbors, screening, settings.trust)
        self.corrected, self.plausible, self._settings = (
            neighbors is not None,
            screening.tamed,
            settings,
        )
        usual = y[~(screening.common | screening.placeholder)]
        self.spread = min(1.0, 1.5 * np.median(abs(usual - np.median(y)))) or 1.0  # without typos
        self._min_scale = settings.min_scale[0] * self.spread
        self._scale: np.ndarray | None = None

    @property
    def trusted(self) -> np.ndarray:
        """Which rows have at least half of their given weight."""
        return self.weight >= 0.5 * self.given_weight

    @property
    def doubted_share(self) -> float:
        """The share of the given weight that is lost."""
        return 1 - self.weight.sum() / self.given_weight.sum()

    def trust(self, trust: np.ndarray) -> None:
        """Weigh the labels by the probabilities that they are right."""
        # A very low one gives 0, as even a small weight would let a label of 999999 dominate.
        mostly_clean = 1 - trust.mean() < self._settings.watchful_share
        kept = np.interp(trust, self._settings.trust_ramps[int(mostly_clean)], (0, 1))
        if self.corrected and kept.max() >= 0.5:
            self.weight = self.given_weight * kept

    def reconsider(self, predicted: np.ndarray) -> None:
        """Judge the labels by out-of-fold predictions."""
        # Until the members have learned the table, a large residual says little about its label.
        trust, scale = self.judge(predicted, self._min_scale)
        self._min_scale *= self._settings.min_scale[1]
        self._scale = np.maximum(scale, self._settings.trust.table_share * scale.mean() + 1e-4)
        self._far = np.maximum(abs(predicted - np.median(predicted)) - self._settings.far, 0)
        self.trust(trust)

    def quality(self, predicted: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Give the last verdict. A few rows' residuals may all be tiny by chance."""
        min_scale = max(MIN_SCALE, self._settings.chance_scale * self.spread / len(self.y))
        return self.judge(predicted, min_scale, noise).trust

    def error(self, predicted: np.ndarray) -> float:
        """Return the mean loss at the present weights."""
        return float(self.weight @ self.loss(self.y, predicted) / self.weight.sum())

    def targets(self, link: Link, unexplained: float = 1.0) -> Targets:
        """Return what the members should train on now.

        Where little is `unexplained`, a large residual is the member's own fault rather than part
        of the mean, and chasing it does harm. Other losses then train much as the absolute one,
        but for rows that are known to lie far out, as those of a rare group do.
        """
        settings, scale, weight = self._settings, self._scale, self.weight
        knee = np.full(len(self.y), 1.0 if self.loss.name == "huber" else NO_KNEE)
        if self.loss.name == "absolute_error":
            # Within the noise, a mean is more exact than a median. At first the knee is wide: where
            # most labels are equal, the plain loss would never leave that value.
            knee[:] = settings.first_knee if scale is None else settings.knee * scale
            weight = weight / knee
        elif scale is not None and (firm := np.interp(unexplained, settings.firmness, (1, 0))):
            knee = np.minimum(knee, settings.mean_knee * scale / firm**2 + self._far)
            weight = weight if link.log else weight / scale**firm  # the log link evens them itself
        return Targets.of(link, self.y, weight, knee)

    def unexplained(self, predicted: np.ndarray) -> float:
        """Return the absolute error as a share of that of a constant."""
        error, spread = (self.weight @ abs(self.y - p) for p in (predicted, np.median(self.y)))
        return float(error / (spread + 1e-30))
